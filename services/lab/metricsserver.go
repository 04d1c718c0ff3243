package lab

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http/httputil"
	"net/url"
	"os/exec"

	"k8s.io/client-go/rest"
)

// StartMetricsServer has the real program serve metrics.k8s.io, in a lab that began without Metrics.
// It scrapes each node at the internal address and the kubelet's port in its status, so it must be given only nodes on loopback.
func (l *Lab) StartMetricsServer(ctx context.Context, program string) error {
	port, err := FreePort(ctx)
	if err != nil {
		return err
	}
	process, err := StartProcess(exec.Command(program,
		"--kubeconfig="+l.Kubeconfig, "--authentication-kubeconfig="+l.Kubeconfig, "--authorization-kubeconfig="+l.Kubeconfig, "--authentication-skip-lookup",
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--tls-cert-file="+l.Path("serving.crt"), "--tls-private-key-file="+l.Path("serving.key"),
		"--kubelet-certificate-authority="+l.Path("ca.crt"), "--kubelet-preferred-address-types=InternalIP", "--kubelet-use-node-status-port",
		"--metric-resolution=10s", "--kubelet-request-timeout=5s",
	), l.Path("metrics-server.log"))
	if err != nil {
		return err
	}
	l.others = append(l.others, process)
	// The API server's requests end in the lab's tunnel, which passes them on as the lab's admin.
	asAdmin, err := rest.TransportFor(l.Config)
	if err != nil {
		return err
	}
	target := &url.URL{Scheme: "https", Host: fmt.Sprint("127.0.0.1:", port)}
	l.metricsServer.Store(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: asAdmin, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	})
	return cmp.Or(l.registerMetrics(ctx), process.failure())
}
