/** The Hub repository that an engine's model argument stands for: itself, or the one whose cache folder it is. */
export function repositoryOf(model: string | undefined): string | undefined {
  if (model === undefined || /^\w[\w.-]*(\/\w[\w.-]*)?$/.test(model)) return model;
  return /\/models--([\w.-]+?)--([\w.-]+)\/snapshots\//.exec(model)?.slice(1).join("/");
}
