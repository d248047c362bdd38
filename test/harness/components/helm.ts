import { fromConda } from "../installers.ts";

export default { provides: ["helm"], ...fromConda("helm", ["kubernetes-helm"]) };
