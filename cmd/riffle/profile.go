package main

import (
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// profileVariable names an address for Go's profiler. It has a port of its own,
// off by default, because whoever may read the metrics should not slow the proxy.
const profileVariable = "RIFFLE_PPROF"

func init() { cobra.OnInitialize(sync.OnceFunc(serveProfiles)) }

func serveProfiles() {
	address := os.Getenv(profileVariable)
	if address == "" {
		return
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		cobra.CheckErr(profileVariable + ": " + err.Error())
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with the process
}
