// A secret that is pasted under the wrong key, flag or variable must not appear in the error.

const REDACTED = '[redacted]';

/** Secrets that their format or their context gives away. */
const KNOWN_SECRETS = [
  /-----BEGIN [^]*?(-----END [A-Z ]+-----|$)/g,
  // k3s and RKE2 tokens, then kubeadm and Talos tokens.
  /K10[0-9a-f]{64}::[\w.:+/=-]+/g,
  /(?<![A-Za-z\d])[a-z\d]{6}\.[a-z\d]{16}(?![A-Za-z\d])/g,
  /(?<=(?:token|secret|password)=|--token )[^\s"]+/gi,
  // A URL's user name and password.
  /(?<=:\/\/)[^\s/@]+(?=@)/g,
];
const BASE64_SPAN = /[\w+/=-]{24,}/g;
const ALPHANUMERIC_RUN = /[a-z\d]{24,}/gi;

/** Names that people choose have separators, or no digits. */
const isRandom = (run: string): boolean => /\d/.test(run) && /[a-z]/i.test(run);
const isMixedCase = (run: string): boolean => /[a-z]/.test(run) && /[A-Z]/.test(run);

/** Replaces tokens, keys and base64 data in a message. */
export function redactSecrets(message: string): string {
  const text = KNOWN_SECRETS.reduce((rest, secret) => rest.replace(secret, REDACTED), message);
  return text.replace(BASE64_SPAN, (span) => {
    // Base64 continues past a `/`. A hexadecimal run does not, and may be one directory of a path.
    if (span.match(ALPHANUMERIC_RUN)?.filter(isRandom).some(isMixedCase)) return REDACTED;
    return span.replace(ALPHANUMERIC_RUN, (run) => (isRandom(run) ? REDACTED : run));
  });
}

/** Formats a path for a message. What has shell or YAML syntax may be a file's content instead. */
export function redactPath(path: string): string {
  return /[\n#=|;{"]|: | --?\w/.test(path) ? REDACTED : redactSecrets(path);
}
