// Every duration and backoff of the fleet and of its dealings with the autoscaler, with its reason.
import { HOUR, MINUTE, SECOND } from '../time/clock.ts';

export const DURATIONS = {
  // Listing servers

  /** With two pages of servers, that is 30 requests an hour. */
  idleListing: 4 * MINUTE,
  /** Hetzner builds a server in about 17 s, so polling faster would only spend requests. */
  shortestListing: 5 * SECOND,
  /** A leader is gone about 4 s before its lease ends, so a listing this young misses none of its work. */
  currentListing: 2 * SECOND,
  /** Asking after each of many missing servers takes long, and a new leader need not wait for it. */
  missingServers: SECOND,
  /** In-tree servers appear only while a cluster moves over. */
  unadoptedListing: HOUR,
  /** A sold-out create is a reason to read the stock again, but a burst of them is only one. */
  stockAfterFailure: 30 * SECOND,
  /** Hetzner frees an address with its server, but a server that was only relabelled keeps it. */
  freedAddress: 20 * SECOND,
  /** An edit is applied without the catalog's answer when Hetzner is slow. */
  catalogOnReload: 3 * SECOND,
  /** Work that every loop asks for waits after a failure, so that a lasting failure costs few requests. */
  pauseAfterFailure: MINUTE,

  // A machine's life

  /** After a create has succeeded, others of its offering are sent in parallel for this long. */
  provenOffering: 30 * SECOND,
  /** A request that Hetzner did not answer itself can still be carried out this much later. */
  lateEffect: 30 * SECOND,
  /** A snapshot can take 15 minutes to become a server. */
  longestBuild: 20 * MINUTE,
  /** A Node is usually Ready about a minute after its server starts. */
  longestBoot: 5 * MINUTE,
  /** A create can wait this long for the rate limit, and its join token still outlives the boot. */
  joinTokenSlack: 10 * MINUTE,
  /** Without Node sync, nothing says that a Node is Ready, so it counts as such after this long. */
  assumedReady: 45 * SECOND,
  /** Once user-data has been edited, a server that has not joined with the old one never will. */
  oldUserDataRegistration: 10 * MINUTE,
  /** Servers that were bought this close together had the same chance to join. */
  sameRound: MINUTE,
  /** Each probe of a pool whose servers do not join is billed for an hour. */
  registrationProbe: 30 * MINUTE,
  /** Outlasts the autoscaler's cache of instances, which is 2 minutes old at most, and any reply. */
  formerMachine: 10 * MINUTE,
  /** Only Hetzner knows when a server that is not ours has left a placement group. */
  placementGroupRecheck: 15 * MINUTE,

  /** Longer than a reboot or a kubelet's restart, and than the 5 minutes after which pods are evicted. */
  deadNode: 10 * MINUTE,
  /** An edit that Hetzner has refused for one server, such as a sixth firewall, needs a person. */
  refusedUpdate: 15 * MINUTE,
  /** A check that a Node is drained is valid this long: longer than a call and its retries. */
  nodeCheck: 5 * SECOND,
  /** An autoscaler that still wants a server deleted asks again well within this. */
  refusedDelete: 30 * MINUTE,

  // Replacement

  /** Between the steps of a command. */
  replacementRound: SECOND,
  /** The same, just after a step. The scheduler binds a pod within this. */
  roundAfterMove: SECOND / 4,
  /** Candidates that have no command are planned for this often, and a failed request is repeated. */
  drainCheck: 10 * SECOND,
  /** A budget opens a moment after the pod that it waits for is ready. */
  evictionRetry: 2 * SECOND,
  /** The scheduler binds an evicted pod's successor well within this, unless it waits for a volume. */
  binding: 10 * SECOND,
  /** A controller that has created no successor by then wants none. */
  successorCreation: MINUTE,
  /** A drain whose pods have no place for this long is rolled back, which gives them their node back. */
  shortage: MINUTE,
  /** The first replacements after an edit stay Ready this long before any pod moves to them. */
  probation: 2 * MINUTE,
  /** From a replacement's registration until it must take pods. */
  replacementReady: 15 * MINUTE,
  /** Pods that run to completion are waited for this long. */
  completion: 24 * HOUR,
  /** A dead node that has been deleted counts toward its pool's outage guard this long. */
  recentFailure: 30 * MINUTE,
  /** For listing the pods and deciding on a node that has just died. */
  replacementDecision: MINUTE,
  /** Pods are watched this long after the last candidate, so that a pause costs no new listing. */
  idleWatch: 10 * MINUTE,
  /** For the cloud controller to remove the target, and for its connections to end. */
  loadBalancers: MINUTE,
  /** A volume that is still attached by then is freed by the server's deletion. */
  detach: 5 * MINUTE,
  /** What is left of a server's paid hour when a command that waits for its end begins: a boot and a drain. */
  paidHourEarliest: 12 * MINUTE,
  paidHourLatest: 4 * MINUTE,
  /** Between two searches for a saving in one pool. */
  consolidationSearch: MINUTE,
  /** What a pool has bought within this time predicts what it buys next. */
  recentGrowth: HOUR,
  /** A search blocks the event loop this long before it pauses. */
  searchSlice: SECOND / 20,
  /** After this long without a view of a pool's pods, `consolidateAfter` begins anew. */
  observationGap: 2 * MINUTE,
  /** The autoscaler's default for `scaleDownUnreadyTime`. */
  deadNodeRetention: 20 * MINUTE,
  /** Hetzner's action is polled this often at first, and less often the longer it runs. */
  rebuildPoll: 3 * SECOND,
  /** A step of a rebuild that has failed costs a few requests each time. */
  rebuildRetry: 30 * SECOND,
  /** A node that dies again this soon after the rebuild for its death gets another server. */
  repeatedDeath: 24 * HOUR,

  // The autoscaler

  /** An autoscaler reads all instances every 2 minutes, whatever its scan interval. */
  silentAutoscaler: 5 * MINUTE,
  /** Together shorter than the autoscaler's lease of 15 s, so a frozen leader is noticed in time. */
  keepaliveInterval: 5 * SECOND,
  keepaliveTimeout: 8 * SECOND,
  /** The autoscaler gives up on a call after 5 s. */
  longestCall: 4.5 * SECOND,
  /** A caller who sets no deadline is a person, who would rather wait for a long listing. */
  callWithoutDeadline: 20 * SECOND,
  /** A delete is not sent with less of the call left, since its reply would come after the refusal. */
  usualReply: SECOND,
  /** Hetzner refuses a sold-out create well within this, and the same loop can then fall back. */
  firstCreate: SECOND,
  /** The autoscaler's default scan interval, for a person's order that no autoscaler follows. */
  manualLoop: 10 * SECOND,
  /** The default of the autoscaler's --max-node-group-backoff-duration. */
  autoscalerBackoff: 30 * MINUTE,
  /** An autoscaler deletes a failed instance in its next loop, unless it finds the cluster unhealthy. */
  failedInstance: 30 * MINUTE,
  /** Under the autoscaler's default provision time, so that a pool's longer one applies in time. */
  optionsWithheldWithoutNode: 10 * MINUTE,
  /** A Node that is not Ready by then is broken, and no longer starting. */
  optionsWithheldWithNode: 30 * MINUTE,

  // The process

  /** Often enough to be found in the last hour's log. */
  conditionReminder: HOUR,
  /** Between two writes of the status ConfigMap. */
  statusInterval: SECOND,
  /** It is written this often even without a change, so that `status` can tell that it is kept up. */
  statusHeartbeat: 20 * MINUTE,
  /** Creates that are in flight get their replies before the process ends. */
  shutdown: 5 * SECOND,
  /** A pod's containers stop in any order, so the autoscaler may have left a moment before. */
  lastLeader: 45 * SECOND,
};

export const BACKOFFS = {
  /** Stock changes within minutes, and asking costs one request. */
  soldOut: { first: 3 * MINUTE, longest: 3 * MINUTE },
  /** A quota, a full placement group or a wrong setting lasts until a person acts. */
  refused: { first: 5 * MINUTE, longest: 5 * MINUTE },
  /** Server errors and a refused token may be over soon. */
  passing: { first: MINUTE, longest: MINUTE },
  /** Each server that fails to start is billed for an hour. */
  startFailed: { first: MINUTE, factor: 4, longest: 30 * MINUTE },
  /** Between attempts at one request. In an outage the request budget adds its own wait. */
  request: { first: SECOND / 2, longest: 5 * SECOND },
  /** Hetzner attaches a server to a network in a second or two. */
  attach: { first: SECOND, longest: 4 * SECOND },
  /** Each try at a blocked drain can cost a server's hour. */
  replacement: { first: 30 * MINUTE, longest: 24 * HOUR },
  /** A delete takes Hetzner a few seconds, and a lock can last as long as a build. */
  termination: { first: 5 * SECOND, factor: 3, longest: 10 * MINUTE },
};
