package main

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// procAddress spells an address as /proc/net/tcp does on a little-endian machine.
func procAddress(ip net.IP, port int) string {
	text := ""
	for i := 0; i < len(ip); i += 4 {
		text += fmt.Sprintf("%08X", binary.LittleEndian.Uint32(ip[i:]))
	}
	return fmt.Sprintf("%s:%04X", text, port)
}

// owner returns the user id of the socket at the client's end, or "" if no process here holds it.
func owner(client, server *net.TCPAddr) string {
	tables := map[string]func(net.IP) net.IP{"tcp": net.IP.To4, "tcp6": net.IP.To16}
	for name, form := range tables {
		near := procAddress(form(client.IP), client.Port)
		far := procAddress(form(server.IP), server.Port)
		table, _ := os.ReadFile("/proc/net/" + name)
		for _, line := range strings.Split(string(table), "\n") {
			// A socket that has been closed has no inode, and shows the user id 0.
			row := strings.Fields(line)
			if len(row) > 9 && row[1] == near && row[2] == far && row[9] != "0" {
				return row[7]
			}
		}
	}
	return ""
}

// admitted tells whether the request is root's, our own user's, or that of whoever called sudo.
func admitted(r *http.Request) bool {
	// Under a name of its own, a web page could read through an admitted user's browser.
	host, _, _ := net.SplitHostPort(r.Host)
	client, err := net.ResolveTCPAddr("tcp", r.RemoteAddr)
	if err != nil || (host != "localhost" && net.ParseIP(host) == nil) {
		return false
	}
	user := owner(client, r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr))
	calledSudo := os.Getuid() == 0 && user != "" && user == os.Getenv("SUDO_UID")
	return user == "0" || user == strconv.Itoa(os.Geteuid()) || calledSudo
}
