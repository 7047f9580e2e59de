# Completion of backdraft for bash, with the bash-completion package.
# shellcheck shell=bash
# @WORDS@

_backdraft_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
	# Readline replaces only what follows the last colon.
	if [[ $cur == *:* && $COMP_WORDBREAKS == *:* ]]; then
		COMPREPLY=("${COMPREPLY[@]#"${cur%"${cur##*:}"}"}")
	fi
}

_backdraft_value() {
	case $1 in
	file) _filedir ;;
	directory) _filedir -d ;;
	pid) _backdraft_offer "$(command ps -e -o pid=)" ;;
	user) _backdraft_offer "$(compgen -u)" ;;
	group) _backdraft_offer "$(compgen -g)" ;;
	event) _backdraft_offer "$(_backdraft_events "${words[0]}")" ;;
	*\|*) _backdraft_offer "${1//|/ }" ;;
	esac
}

# Fills the caller's `kinds` with what may follow $1.
_backdraft_enter() {
	local word kind
	kinds=()
	while IFS=$'\t' read -r word kind _; do
		kinds[${word/#\*/ operand}]=$kind
	done < <(_backdraft_words "$1")
}

# Hands the line over from the word $1 on. COMP_WORDS is split at = and : too, unlike `words`.
_backdraft_program() {
	local before offset=0 length=0
	printf -v before %s "${words[@]:0:$1}"
	while ((length < ${#before})); do
		length=$((length + ${#COMP_WORDS[offset++]}))
	done
	_command_offset "$offset"
}

_backdraft() {
	# shellcheck disable=SC2034
	local cur prev words cword command=backdraft at word kind ended='' offers=''
	local -A kinds
	_init_completion -n =: || return
	_backdraft_enter "$command"

	for ((at = 1; at < cword; at++)); do
		word=${words[at]} kind=${kinds[${words[at]:- }]-}
		if [[ $ended || $word != -* ]] && [[ ${kinds[ operand]-} == program ]]; then
			_backdraft_program "$at"
			return
		elif [[ $word == -- ]]; then
			ended=1
		elif [[ $kind == command && $word != help ]]; then
			command+=" $word"
			_backdraft_enter "$command"
		elif [[ $word == -* && ${kind:-flag} != flag ]] && ((++at == cword)); then
			_backdraft_value "$kind"
			return
		fi
	done

	if [[ ! $ended && $cur == --*=* ]]; then
		kind=${kinds[${cur%%=*}]-} cur=${cur#*=}
		_backdraft_value "$kind"
	elif [[ $ended || $cur != -* ]] && [[ ${kinds[ operand]-} == program ]]; then
		_backdraft_program "$cword"
	elif [[ $ended || $cur != -* ]] && [[ ${kinds[ operand]-} ]]; then
		_backdraft_value "${kinds[ operand]}"
	else
		for word in "${!kinds[@]}"; do
			[[ $cur != -* && ${kinds[$word]} == command ]] && offers+=" $word"
		done
		[[ $offers ]] || offers=$(compgen -W "${!kinds[*]}" -- --)
		_backdraft_offer "$offers"
	fi
}

complete -F _backdraft backdraft
