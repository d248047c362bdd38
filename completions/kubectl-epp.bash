# Completes kubectl-epp in bash. Load it with: source <(kubectl-epp completion bash)
_kubectl_epp() {
  local words line directive=0
  # COMP_WORDS is also split at = and :, which flags and context names hold.
  read -r -a words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  local typed=${words[${#words[@]} - 1]}
  [[ $typed == -*=* ]] && typed=${typed#*=}
  # Bash replaces only what follows the last of those characters.
  local kept=${typed%"$2"}

  COMPREPLY=()
  while IFS=$'\t' read -r line _; do
    case $line in
      :*) directive=${line#:} ;;
      *) COMPREPLY+=("$(printf %q "${line#"$kept"}")") ;;
    esac
  done < <(kubectl-epp __complete -- "${words[@]:1}" 2>/dev/null)
  # 4 means that no file belongs here.
  ((directive & 4)) || compopt -o default 2>/dev/null
  return 0
}
complete -F _kubectl_epp kubectl-epp
