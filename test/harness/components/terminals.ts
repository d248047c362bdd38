import { fromConda } from "../installers.ts";

export default { provides: ["tmux", "zsh", "fish"], ...fromConda("terminals", ["tmux", "zsh", "fish"]) };
