// Pprofserver samples a machine's containers all the time, and serves the recent past of each.
//
//	GET /containers                                    the names, as JSON
//	GET /debug/pprof/profile?container=NAME&seconds=N  the last N seconds, for `go tool pprof`
//
// It asks for no password, so it serves only root, its own user and whoever called sudo.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net"
	"net/http"
	"sort"
	"strconv"
	"time"

	"backdraft"
)

const window = 5 * time.Minute

type server struct {
	collector *backdraft.Collector
}

func (s server) containers(w http.ResponseWriter, _ *http.Request) error {
	profile, err := s.collector.Snapshot(0)
	if err != nil {
		return err
	}
	defer profile.Close()
	tasks, err := profile.Tasks()
	if err != nil {
		return err
	}
	names, seen := []string{}, map[string]bool{"": true}
	for _, task := range tasks {
		name := task.Container.Name
		if name == "" {
			name = task.Container.ID
		}
		if !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	sort.Strings(names)
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(names)
}

func (s server) profile(w http.ResponseWriter, r *http.Request) error {
	seconds := uint64(30)
	if text := r.FormValue("seconds"); text != "" {
		var err error
		if seconds, err = strconv.ParseUint(text, 10, 16); err != nil || seconds == 0 {
			http.Error(w, "seconds must be a number from 1 to 65535", http.StatusBadRequest)
			return nil
		}
	}
	all, err := s.collector.Snapshot(time.Duration(seconds) * time.Second)
	if err != nil {
		return err
	}
	defer all.Close()
	one, err := all.Filter(backdraft.Filter{Container: r.FormValue("container")})
	if err != nil {
		return err
	}
	defer one.Close()
	data, err := one.Export("pprof")
	if err == nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, err = w.Write(data)
	}
	return err
}

func route(path string, serve func(http.ResponseWriter, *http.Request) error) {
	http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if !admitted(r) {
			http.Error(w, "only root and whoever started this server may read", http.StatusForbidden)
		} else if err := serve(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	address := flag.String("listen", "127.0.0.1:6060", "the address to serve on")
	cgroup := flag.String("cgroup", "", "sample only this cgroup, and not the whole machine")
	hostRoot := flag.String("host-root", "", "where the host's / is mounted")
	flag.Parse()

	collector, err := backdraft.New(backdraft.Options{
		Window:   window,
		HostRoot: *hostRoot,
		Log: func(level backdraft.LogLevel, message string) {
			if level != backdraft.LogDebug {
				log.Print(message)
			}
		},
	})
	check(err)
	target := backdraft.Machine()
	if *cgroup != "" {
		target = backdraft.Cgroup(*cgroup)
	}
	check(collector.AddTarget(target))
	check(collector.Start())

	listener, err := net.Listen("tcp", *address)
	check(err)
	route("/containers", server{collector}.containers)
	route("/debug/pprof/profile", server{collector}.profile)
	log.Printf("serving on http://%s", listener.Addr())
	log.Fatal((&http.Server{ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}
