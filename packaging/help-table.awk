# Turns one command's --help, as user/command/common/help.c lays it out, into the rows of help-table.

function begin_row(text) {
	if (row != "")
		print command "\t" row
	row = text
}

function extend_row(text) {
	sub(/^ +/, "", text)
	row = row (row ~ /\t$/ ? "" : " ") text
}

function read_option(line,    letter, gap, help, words) {
	letter = substr(line, 3, 1) == "-" ? substr(line, 4, 1) : ""
	line = substr(line, 9)
	gap = index(line, "  ")
	help = gap ? substr(line, gap) : ""
	split(gap ? substr(line, 1, gap - 1) : line, words, " ")
	begin_row("option\t" letter "\t" words[1] "\t" words[2] "\t")
	extend_row(help)
}

NR == 1 {
	begin_row("usage\t" substr($0, length("Usage: " command " ") + 1))
	next
}

/^$/ {
	section = ""
	next
}

section == "" && /^(Commands|Subjects|Examples):$/ {
	section = /^Examples/ ? "examples" : "commands"
	next
}

section == "" && /:$/ {
	section = "options"
	begin_row("group\t" substr($0, 1, length($0) - 1))
	next
}

# What follows a list of commands only points to --help.
section == "" {
	section = row ~ /^(usage|about)/ ? "about" : "hint"
	if (section == "about")
		begin_row("about\t")
}

section == "options" && /^  (-.,|   ) --/ {
	read_option($0)
	next
}

section == "about" || section == "options" {
	extend_row($0)
}

section == "commands" {
	begin_row("command\t" $1 "\t")
	$1 = ""
	extend_row($0)
}

section == "examples" {
	sub(/^ +/, "")
	begin_row("example\t" $0)
}

END {
	begin_row("")
}
