# shellcheck shell=bash
# Given: __script, the text of a template, and __entry. It runs in a subshell, so that it may exit or redefine anything.
(
  eval "$__script"
  case $__entry in
    observe) observe ;;
    apply) apply 7>&1 >&2; observe ;;
  esac
)
