# shellcheck shell=bash
# Comes before each `run` block. $BINARY is the program, and $SITE holds the simulated host and its daemon's state.

set -o pipefail
trap 'echo $? >>"$SITE/failures"' ERR

sudo() { "$@"; }

refuse() {
  echo "a run block may not use the network: $*" >&2
  return 99
}

fabricwatch() {
  local word
  case $1 in
    serve | ping | bandwidth) refuse "$@" ;;
    fleet)
      # Any target but a file or the simulated rack would be taken for the name of a host.
      for word in "${@:2}"; do
        [[ -e $word || $word =~ ^(node\[01-12\]|--format|csv|json|--verbose)$ ]] || refuse "$@" || return
      done
      "$BINARY" "$@"
      ;;
    *)
      case " $* " in
        *" --from "*) "$BINARY" "$@" ;;
        # A state directory of its own keeps it from asking a `serve --demo` that happens to be running.
        *" --demo "*) "$BINARY" "$@" --state-dir "$SITE/demo" ;;
        *) "$BINARY" "$@" --from "$SITE/host" --state-dir "$SITE/state" ;;
      esac
      ;;
  esac
}
