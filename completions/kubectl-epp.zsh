#compdef kubectl-epp
# Completes kubectl-epp in zsh. After compinit, load it with: source <(kubectl-epp completion zsh)
_kubectl-epp() {
  local -a lines candidates
  lines=("${(@f)$(kubectl-epp __complete -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  compset -P 1 '-*='
  # 4 means that no file belongs here.
  if ! (( ${${lines[-1]#:}:-4} & 4 )); then
    _files
    return
  fi
  candidates=("${(@)lines[1,-2]//:/\\:}")
  candidates=("${(@)candidates/$'\t'/:}")
  _describe kubectl-epp candidates
}

# The file is either loaded from fpath as the function itself, or sourced.
if [[ $funcstack[1] == _kubectl-epp ]]; then
  _kubectl-epp
else
  compdef _kubectl-epp kubectl-epp
fi
