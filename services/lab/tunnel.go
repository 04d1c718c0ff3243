package lab

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// The API server reaches kubelets and the metrics API through a tunnel that ends in
// this process, so nodes can have any address and nothing is ever dialled.
const egressConfig = `{"apiVersion":"apiserver.k8s.io/v1beta1","kind":"EgressSelectorConfiguration","egressSelections":[
	{"name":"cluster","connection":{"proxyProtocol":"HTTPConnect","transport":{"uds":{"udsName":%q}}}}]}`

type tunnel struct{ net.Listener }

// tunnelled is a connection whose local address is the one that the API server asked for.
type tunnelled struct {
	net.Conn
	target net.Addr
}

func (t tunnelled) LocalAddr() net.Addr { return t.target }

func (t tunnel) Accept() (net.Conn, error) {
	for {
		conn, err := t.Listener.Accept()
		if err != nil {
			return nil, err
		}
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err == nil {
			_, err = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		}
		if err == nil {
			return tunnelled{conn, &net.TCPAddr{IP: net.ParseIP(request.URL.Hostname())}}, nil
		}
		_ = conn.Close()
	}
}

func (l *Lab) serveTunnel(lifetime context.Context) error {
	socket := l.Path("tunnel.sock")
	listener, err := new(net.ListenConfig).Listen(lifetime, "unix", socket)
	if err != nil {
		return err
	}
	routes := l.kubelets.metricsRoutes()
	routes.HandleFunc("GET /stats/summary", l.kubelets.serveSummary)
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", l.kubelets.serveLog)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if proxy := l.metricsServer.Load(); proxy != nil && strings.HasPrefix(r.URL.Path, metricsPath) {
			proxy.ServeHTTP(w, r)
		} else {
			routes.ServeHTTP(w, r)
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(serve), ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	l.running.Go(func() { _ = server.ServeTLS(tunnel{listener}, l.Path("serving.crt"), l.Path("serving.key")) })
	context.AfterFunc(lifetime, func() { _ = server.Close() })
	return os.WriteFile(l.Path("egress.json"), fmt.Appendf(nil, egressConfig, socket), 0o600)
}
