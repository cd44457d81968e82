/** etcd's default `--max-txn-ops`. */
const OBJECTS_PER_TRANSACTION = 128;

const encodeBase64 = (text) => Buffer.from(text).toString('base64');

const buildPut = (object) => {
  const { namespace, name } = object.metadata;
  const key = `/registry/${object.kind.toLowerCase()}s/${namespace}/${name}`;
  return { requestPut: { key: encodeBase64(key), value: encodeBase64(JSON.stringify(object)) } };
};

/**
 * Writes namespaced Kubernetes objects where an API server will find them. Creating a pod through
 * the API takes a request each for the pod, its binding and its status.
 */
export async function storeObjects(etcd, url, objects) {
  for (let index = 0; index < objects.length; index += OBJECTS_PER_TRANSACTION) {
    const success = objects.slice(index, index + OBJECTS_PER_TRANSACTION).map(buildPut);
    const body = JSON.stringify({ success });
    // The first attempts can precede etcd's start.
    await etcd.waitFor('etcd to store the objects', async () => {
      const response = await fetch(`${url}/v3/kv/txn`, { method: 'POST', body });
      const reply = await response.text();
      if (!response.ok) throw new Error(`POST /v3/kv/txn answered ${response.status}: ${reply}`);
      return true;
    });
  }
}
