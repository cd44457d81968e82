/** The Helm chart's top-level values that the config lacks. A test compares them with the chart's schema. */
export const CHART_KEYS: readonly string[] = [
  'affinity',
  'commonLabels',
  'dnsPolicy',
  'enabled',
  'existingConfigMap',
  'extraObjects',
  'extraVolumes',
  'fullnameOverride',
  'global',
  'image',
  'imagePullSecrets',
  'joinTokens',
  'mode',
  'nameOverride',
  'networkPolicy',
  'nodeSelector',
  'podAnnotations',
  'podLabels',
  'podMonitor',
  'priorityClassName',
  'prometheusRule',
  'provider',
  'releaseHolds',
  'spare',
  'tls',
  'token',
  'tolerations',
  'userDataSecret',
];

/** Whether a top-level entry is the chart's, so that a values file can be read as a config. */
export function isChartValue(key: string, value: unknown): boolean {
  // The chart takes these two as maps. As text, they are a misplaced server image or API token.
  if (key === 'image' || key === 'token') return typeof value !== 'string';
  return CHART_KEYS.includes(key);
}
