# shellcheck shell=bash
# Given: file, text. Prints the last lines of the file that have the text.
{ grep -sF -- "$text" "$file" || true; } | tail -n 500
