// test/trial.test.ts breaks each hop of a real path. These cases add what a gateway alone must tell.
import { cases } from "../../../../../test/harness/cases.ts";
import { judge } from "../../judge.ts";
import { TRIAL_CHECKS } from "./checks.ts";

const picked = (object) => ({ state: "found", object: { id: "1", chosen: "llama-0", ...object } });
const UNREAD = { state: "unreadable", reason: "only kubectl-epp's picker keeps its decisions" };
const answered = (fields) => ({
  status: 200,
  decision: picked(),
  answeredBy: "llama-0",
  cachedTokens: 144,
  ...fields,
});

const fails = (attempt) => ({
  broken: (scene) => Object.assign(scene, { attempts: [{ failure: "text", ...attempt }] }),
});
const always = (fields) => ({
  broken: (scene) => Object.assign(scene, { attempts: Array(3).fill(answered(fields)) }),
});

function judgeTrial(scene) {
  const { attempts = Array(3).fill(answered()), epp } = scene;
  const trial = {
    namespace: "llm",
    entry: { state: "found" },
    attempts,
    findings: scene.diagnose().findings,
  };
  return judge(TRIAL_CHECKS, trial, { object: epp, pickers: [], connection: [] });
}

cases(
  TRIAL_CHECKS,
  [
    [
      "EPP270",
      "an untrusted certificate",
      { ...fails({ failure: "self signed certificate", decision: UNREAD }), says: "--insecure" },
    ],
    [
      "EPP271",
      "a gateway that wants a key",
      { ...fails({ status: 401, decision: { state: "missing" } }), says: "--header" },
    ],
    ["EPP272", "Envoy's bare 500 for another picker", fails({ status: 500, decision: UNREAD })],
    [
      "EPP272",
      "FailOpen, with doctor's cause and fix",
      {
        broken(scene) {
          scene.pool.spec.endpointPickerRef.port.number = 9003;
          always({ decision: { state: "missing" }, cachedTokens: 0 }).broken(scene);
        },
        says: ["EPP211", '"number":9002'],
      },
    ],
    [
      "EPP273",
      "a refusal",
      {
        ...fails({ status: 503, decision: picked({ chosen: undefined, refused: "no pod" }) }),
        says: "no pod",
      },
    ],
    ["EPP274", "a pod that never answers", { ...fails({ decision: picked() }), says: "llama-0" }],
    ["EPP275", "an engine's own 503", fails({ status: 503, isApiError: true, decision: picked() })],
    [
      "EPP275",
      "an engine's 404 behind another picker",
      fails({ status: 404, isApiError: true, decision: UNREAD }),
    ],
    ["EPP276", "another pod answers", { ...always({ answeredBy: "llama-1" }), says: "llama-1 answered" }],
    ["EPP277", "nothing cached", always({ cachedTokens: 0 })],
  ],
  judgeTrial,
);
