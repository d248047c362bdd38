import { abstain, type Endpoint, statelessPlugin } from "../../plugin.ts";

const HEADER = "x-session-token";

/** Each response names its endpoint in a header, and a request that sends it back is drawn there. */
export const sessionAffinityScorer = statelessPlugin("session-affinity-scorer", {
  score({ headers }, endpoints) {
    const token = headers[HEADER];
    if (!token) return abstain("no-session");
    // llm-d's tokens start with the pod's namespace, and give even a lone port a rank.
    const name = Buffer.from(token, "base64").toString().replace(/^.*\//, "");
    return endpoints.map((endpoint) => Number(name === endpoint.name || name === `${endpoint.name}-rank-0`));
  },
  picked: (_, { name }: Endpoint) => ({ [HEADER]: Buffer.from(name).toString("base64") }),
});
