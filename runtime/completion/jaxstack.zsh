#compdef jaxstack
_jaxstack() {
  local -a found
  found=(${(f)"$(jaxstack completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _jaxstack ]]; then _jaxstack; else compdef _jaxstack jaxstack; fi
