#!/bin/sh
# Usage: assemble.sh PAGE [PANEL.html] STYLE.css... MODULE.js...
# Prints the page with its styles and scripts inside it, and their hashes in its security policy.
# The modules come in order of dependence. They share one scope, so their imports are dropped.
# Only a page with a panel, which is the agent's, may make requests, and only to its own server.
set -eu

page=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

panel=/dev/null
requests=
for source; do
	case $source in
	*.html) panel=$source requests="; connect-src 'self'" ;;
	*.css) cat "$source" >>"$work/style" ;;
	*.js)
		sed -e '/^import .*;$/d' -e '/^import {$/,/;$/d' -e 's/^export //' "$source" >>"$work/script"
		;;
	esac
done

hash_of() {
	sha256sum <"$1" | cut -c1-64 | tr a-f A-F | basenc --base16 --decode | base64
}

sed -e "s|default-src 'none'|&$requests|" \
	-e "s|@STYLE_HASH@|sha256-$(hash_of "$work/style")|" \
	-e "s|@SCRIPT_HASH@|sha256-$(hash_of "$work/script")|" "$page" |
	while IFS= read -r line; do
		case $line in
		*'<!-- PANEL -->') cat "$panel" ;;
		*'<!-- STYLE -->') printf '<style>%s\n</style>\n' "$(cat "$work/style")" ;;
		*'<!-- SCRIPT -->') printf '<script type="module">%s\n</script>\n' "$(cat "$work/script")" ;;
		*) printf '%s\n' "$line" ;;
		esac
	done
