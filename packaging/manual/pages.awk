# Writes a manual page for each command in the rows of help-table.
#   -v directory=DIR -v version=V -v date=YYYY-MM-DD -v closing=FILE, which ends backdraft(1)

BEGIN {
	FS = "\t"
}

function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	while (match(text, /`[^`]*`/))
		text = substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + 1, RLENGTH - 2) \
			"\\fR" substr(text, RSTART + RLENGTH)
	return (text ~ /^\./ ? "\\&" : "") text
}

function page_of(words) {
	gsub(/ /, "-", words)
	return words
}

function put(text) {
	print text > file
}

function enter(title) {
	if (section != title)
		put(".SH " title (title == "EXAMPLES" ? "\n.nf" : ""))
	section = title
}

function finish_page(    line) {
	if (section == "EXAMPLES")
		put(".fi")
	if (name == "backdraft")
		while ((getline line < closing) > 0)
			put(line)
	else
		put(".SH SEE ALSO\n.BR backdraft (1)")
	close(file)
}

$2 == "usage" {
	if (file)
		finish_page()
	name = page_of($1)
	file = directory "/" name ".1"
	section = ""
	put(".TH " toupper(name) " 1 " date " \"backdraft " version "\"\n.nh\n.ad l")
	put(".SH NAME\n" escape(name " - " (name in summary ? summary[name] : "sampling profiler")))
	put(".SH SYNOPSIS\n.B " $1 ($3 == "" ? "" : "\n" escape($3)))
}

$2 == "about" {
	enter("DESCRIPTION")
	put(escape($3))
}

$2 == "command" {
	enter("COMMANDS")
	summary[page_of($1 " " $3)] = $4
	put(".TP\n.B " escape($3) "\n" escape($4))
	if ($3 != "help")
		put(".br\nSee\n.BR " escape(page_of($1 " " $3)) " (1).")
}

$2 == "group" {
	enter("OPTIONS")
	if ($3 != "Options")
		put(".SS " escape($3))
}

$2 == "option" {
	put(".TP\n" ($3 == "" ? "" : "\\fB\\-" $3 "\\fR, ") "\\fB" escape("--" $4) "\\fR" \
		($5 == "" ? "" : " \\fI" escape($5) "\\fR") "\n" escape($6))
}

$2 == "example" {
	enter("EXAMPLES")
	put(escape($3))
}

END {
	finish_page()
}
