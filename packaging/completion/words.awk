# Turns the rows of help-table into the shell function `_backdraft_words COMMAND`, which both
# completions use. It prints a line of WORD, KIND and HELP, separated by tabs, for each word that
# may follow COMMAND. The word * stands for the operands. KIND is "command", "flag", or what the
# value is: file, directory, pid, user, group, event, program, text, or choices joined by |.

BEGIN {
	FS = OFS = "\t"
	kinds["FILE"] = "file"
	kinds["DIR"] = kinds["PATH"] = "directory"
	kinds["PID[,PID]"] = "pid"
	kinds["USER"] = "user"
	kinds["GROUP"] = "group"
	kinds["EVENT"] = "event"
	kinds["backend NAME"] = "auto|bpf|perf"
	kinds["container ID|NAME"] = "text"
	kinds["cpu-idle MODE"] = "none|interrupts|all"
	kinds["format NAME"] = "html|svg|folded|pprof|perf-named|perf|speedscope|trace|bdr"
	kinds["group-by LEVELS"] = "container|process|thread|comm"
	kinds["kernel MODE"] = "show|fold"
	kinds["sort ORDER"] = "self|total|name"
	print "_backdraft_words() {\n\tcase $1 in"
}

function kind_of(name, value) {
	if ((name " " value) in kinds)
		return kinds[name " " value]
	if (value in kinds)
		return kinds[value]
	return value == "" ? "flag" : value ~ /^[a-z]+(\|[a-z]+)+$/ ? value : "text"
}

function offer(word, kind, help) {
	gsub(/'/, "'\\''", help)
	printf " \\\n\t\t'%s\t%s\t%s'", word, kind, help
}

$2 == "usage" {
	printf "%s\t'%s') printf '%%s\\n'", (NR > 1 ? " ;;\n" : ""), $1
	offer("--help", "flag", "show the options")
	if (NR == 1)
		offer("--version", "flag", "print the version")
	if ($3 ~ /-- COMMAND/)
		offer("*", "program", "the command")
	else if ($3 ~ /^(RECORDING|BEFORE)/)
		offer("*", "file", "a recording")
}

$2 == "command" {
	offer($3, "command", $4)
}

$2 == "option" {
	offer("--" $4, kind_of($4, $5), $6)
	if ($3 != "")
		offer("-" $3, kind_of($4, $5), $6)
}

END {
	print " ;;\n\tesac\n}\n"
	print "_backdraft_events() {\n\t\"$1\" list events --all 2>/dev/null |"
	print "\t\tawk 'NR > 1 && $1 !~ /PATH|SYMBOL/ { print $1 }'\n}"
}
