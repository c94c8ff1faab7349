# shellcheck shell=bash
_jaxstack() {
  mapfile -t COMPREPLY < <(jaxstack completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _jaxstack jaxstack
