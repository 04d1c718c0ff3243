// Nodeyard is a web dashboard that shows, cordons and drains Kubernetes nodes.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/adrg/xdg"
	"github.com/alecthomas/kong"
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/nodeyard/nodeyard/services/hosts/agent"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web"
)

type commands struct {
	Serve   serve     `cmd:"" default:"withargs" help:"Serve the dashboard for a cluster (the default)."`
	Demo    demo      `cmd:"" help:"Serve the dashboard for a throwaway cluster of its own."`
	Agent   hostAgent `cmd:"" help:"Report this host's facts and checks to a server."`
	Backup  backup    `cmd:"" help:"Write the store of a stopped Nodeyard, or an external one, to a file."`
	Restore restore   `cmd:"" help:"Fill an empty store from a backup."`
	Version version   `cmd:"" help:"Print the version."`
}

type serve struct{ flags }

func (s *serve) Run(ctx context.Context) error {
	config := s.config()
	listener, err := web.Listen(ctx, config)
	if err != nil {
		return err
	}
	server, err := web.New(ctx, config, listener)
	if err != nil {
		return err
	}
	return run(ctx, server, listener)
}

func run(ctx context.Context, server *web.Server, listener *web.Listener) error {
	fmt.Println(server.Announcement())
	if link := listener.SignInLink(); link != "" {
		fmt.Printf("Sign in as admin: %s\n", link)
	}
	return server.Serve(ctx)
}

type hostAgent struct {
	Server    string `required:"" placeholder:"URL" help:"Nodeyard's public address."`
	TokenFile string `required:"" placeholder:"FILE" help:"This host's token."`
	Config    string `placeholder:"FILE" help:"The interval and the checks, in YAML."`
	CAFile    string `placeholder:"FILE" help:"The authority of the server's certificate, if the system lacks it."`
}

func (a *hostAgent) Run(ctx context.Context) error {
	config, badConfig := agent.LoadConfig(a.Config)
	send, err := agent.NewSender(a.Server, a.TokenFile, a.CAFile)
	if err = cmp.Or(badConfig, err); err == nil {
		agent.Run(ctx, config, agent.Facts(ownVersion()), send)
	}
	return err
}

type backup struct {
	storeFlags
	File string `arg:"" help:"The file to create."`
}

func (b *backup) Run(ctx context.Context) error {
	file, err := os.OpenFile(b.File, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a backup overwrites no file; choose another name", b.File)
	}
	if err != nil {
		return err
	}
	if err = cmp.Or(store.BackupAll(ctx, b.store(), file), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(b.File)
	}
	return explainInterruption(ctx, err, "the backup was interrupted, and no file was written")
}

// interruptedError is the failure of a command that a signal stopped before it was done. For a server, a signal is the normal end.
type interruptedError string

func (e interruptedError) Error() string { return string(e) }

func explainInterruption(ctx context.Context, err error, message string) error {
	if err != nil && ctx.Err() != nil {
		return interruptedError(message)
	}
	return err
}

type restore struct {
	storeFlags
	File *os.File `arg:"" help:"The backup, or - for standard input."`
}

func (r *restore) Run(ctx context.Context) error {
	count, err := store.Restore(ctx, r.store(), r.File)
	if err == nil {
		fmt.Printf("Restored %d records.\n", count)
	}
	return explainInterruption(ctx, err, "the restore was interrupted; run it again")
}

type version struct{}

func (version) Run() error {
	_, err := fmt.Println("nodeyard", ownVersion(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return err
}

// ownVersion is the tag or commit that Go stamped into the build.
func ownVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}

func parserOptions(dataHome string) []kong.Option {
	return []kong.Option{
		kong.Name("nodeyard"),
		kong.Description("Shows, cordons and drains Kubernetes nodes. \"nodeyard serve --help\" lists the flags."),
		kong.DefaultEnvars("NODEYARD"),
		kong.Vars{"dataDir": filepath.Join(dataHome, "nodeyard")},
	}
}

func main() { os.Exit(execute()) }

func execute() int {
	// The image links this name to the program, for the pods of actions.
	if filepath.Base(os.Args[0]) == "nsenter" {
		fmt.Fprintln(os.Stderr, "nsenter:", action.Nsenter(os.Args[1:]))
		const cannotRun = 126
		return cannotRun
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	tuneCollector()
	klog.SetLogger(logr.Discard()) // client-go's errors come back to us, and are said once.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends it at once.

	command := kong.Parse(&commands{}, append(parserOptions(xdg.DataHome), kong.BindTo(ctx, (*context.Context)(nil)))...)
	err := command.Run()
	if _, interrupted := errors.AsType[interruptedError](err); interrupted || err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "nodeyard:", err)
		return 1
	}
	return 0
}
