package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"k8s.io/client-go/util/cert"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/web"
	"github.com/nodeyard/nodeyard/web/cli/client"
)

// serverFlags name a Nodeyard server.
type serverFlags struct {
	Server string `group:"Server" placeholder:"URL" help:"A Nodeyard server. For one of several clusters, end it in /clusters/NAME."`
	Token  string `group:"Server" placeholder:"TOKEN" help:"A token of its tokens file, or of Kubernetes for its audience."`
	CAFile string `group:"Server" placeholder:"FILE" help:"The authority of its certificate, if the system lacks it."`
	Output string `short:"o" enum:"text,json" default:"text" env:"-" help:"text, or json for the API's answer."`
}

// destination is a server, or else the cluster of a kubeconfig.
type destination struct {
	serverFlags
	Kubeconfig string `group:"Cluster" placeholder:"FILE" help:"With no --server, as for kubectl: else KUBECONFIG, the home file, then in-cluster."`
	Context    string `group:"Cluster" placeholder:"NAME" help:"The kubeconfig's context to use."`
}

// session is what a command talks to: the API, and the person or the pipeline.
type session struct {
	api *client.Client
	*console
	// isLocal is set if the API is served by this process. cluster is then the context's name, and else the server's address.
	isLocal bool
	cluster string
}

// run gives a command its session, and prints a refusal as JSON if that is asked for.
func (f serverFlags) run(ctx context.Context, s session, command func(session) error) error {
	out := newConsole(f.Output == "json")
	defer out.clearStatus()
	s.console, s.api.Waiting = out, out.waiting
	err := command(s)
	if refusal, refused := errors.AsType[*client.RefusalError](err); refused && out.isJSON {
		printJSON(out, refusal.Problem)
	}
	_, isAnswer := errors.AsType[exitCode](err)
	if _, isExplained := errors.AsType[interruptedError](err); isAnswer || isExplained {
		return err
	}
	return explainInterruption(ctx, err, "interrupted")
}

func (f serverFlags) runOnServer(ctx context.Context, command func(session) error) error {
	if f.Server == "" {
		return errors.New("a freeze is kept by a server, so give --server or NODEYARD_SERVER")
	}
	if err := outbound.CheckURL("--server", f.Server); err != nil {
		return err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if f.CAFile != "" {
		authorities, err := cert.NewPool(f.CAFile)
		if err != nil {
			return fmt.Errorf("--ca-file can't be used: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}
	}
	api := &client.Client{URL: strings.TrimRight(f.Server, "/"), Token: strings.TrimSpace(f.Token), Transport: transport}
	return f.run(ctx, session{api: api, cluster: api.URL}, command)
}

// open refuses flags of both kinds, since they leave in doubt which cluster is meant.
func (d destination) open(ctx context.Context, kind fleet.Command, command func(session) error) error {
	switch {
	case d.Server != "" && d.Kubeconfig+d.Context != "":
		return errors.New("--kubeconfig and --context don't go with --server or NODEYARD_SERVER, whose address chooses the cluster")
	case d.Server != "":
		return d.runOnServer(ctx, command)
	case d.Token != "":
		return errors.New("--token or NODEYARD_TOKEN is for a server, so give --server or NODEYARD_SERVER too, or neither to use the kubeconfig")
	}
	local, stop, err := serveInProcess(ctx, cluster.Target{Kubeconfig: d.Kubeconfig, Context: d.Context}, kind)
	if err != nil {
		return explainInterruption(ctx, err, "interrupted")
	}
	defer stop()
	return d.run(ctx, local, command)
}

// serveInProcess runs the API with a server's defaults, and none of its settings from the environment.
// Its caller is an admin, since Kubernetes limits the kubeconfig's credentials by itself.
func serveInProcess(ctx context.Context, target cluster.Target, kind fleet.Command) (local session, stop func(), err error) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	var config web.Config
	if err := kong.ApplyDefaults(&config, kong.Vars{"dataDir": os.DevNull}); err != nil {
		return local, nil, err
	}
	config.Fleet.Clusters.Target, config.Fleet.Command = target, kind
	listener, dial, err := web.ListenInMemory(config)
	if err != nil {
		return local, nil, err
	}
	server, err := web.New(ctx, listener)
	if err != nil {
		return local, nil, err
	}
	clusterName, user, err := server.Identify(ctx)
	if err != nil {
		return local, nil, err
	}
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}
	api := &client.Client{URL: listener.URL(), Token: listener.NewToken(user, access.Admin), Transport: transport}

	// It outlives a Ctrl-C, so that a drain can end in order. Nothing of it needs to be waited for.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() { _ = server.Serve(serving) }()
	return session{api: api, isLocal: true, cluster: clusterName}, stop, nil
}
