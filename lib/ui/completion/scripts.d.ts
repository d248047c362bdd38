// The files in completions/, which are imported as text.
declare module "*/kubectl_complete-epp" {
  const text: string;
  export default text;
}

declare module "*.bash" {
  export { default } from "*/kubectl_complete-epp";
}

declare module "*.zsh" {
  export { default } from "*/kubectl_complete-epp";
}

declare module "*.fish" {
  export { default } from "*/kubectl_complete-epp";
}
