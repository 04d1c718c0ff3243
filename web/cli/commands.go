// Package cli is the command line: its commands, and how their errors become an exit code.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/adrg/xdg"
	"github.com/alecthomas/kong"
	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"k8s.io/klog/v2"

	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

type commands struct {
	Serve     serve            `cmd:"" default:"withargs" help:"Serve the dashboard for a cluster (the default)."`
	Demo      demoCommand      `cmd:"" help:"Serve the dashboard for a throwaway cluster of its own."`
	Plan      planCommand      `cmd:"" help:"Say what draining some nodes would do. It changes nothing."`
	Drain     drainCommand     `cmd:"" help:"Cordon a node and evict its pods, in place of kubectl drain."`
	Readiness readinessCommand `cmd:"" help:"List what would block a drain of any node, or be harmed by one."`
	Freeze    freezeCommand    `cmd:"" help:"Stop all of a server's work in a cluster."`
	Unfreeze  unfreezeCommand  `cmd:"" help:"Lift the freezes that are in force. For a cluster, that takes an admin."`
	Agent     hostAgent        `cmd:"" help:"Report this host's facts and checks to a server."`
	Backup    backup           `cmd:"" help:"Write the store of a stopped Nodeyard, or an external one, to a file."`
	Restore   restore          `cmd:"" help:"Fill an empty store from a backup."`
	Version   version          `cmd:"" help:"Print the version."`
}

type version struct{}

func (version) Run() error {
	_, err := fmt.Println("nodeyard", ownVersion(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return err
}

// releaseVersion is set by the linker in a release.
var releaseVersion string

// ownVersion is else the tag or commit that Go stamped into the build.
func ownVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && releaseVersion == "" {
		return build.Main.Version
	}
	return cmp.Or(releaseVersion, "(unknown)")
}

func parserOptions(dataHome string) []kong.Option {
	return []kong.Option{
		kong.Name("nodeyard"),
		kong.Description("Shows, cordons and drains Kubernetes nodes. \"nodeyard serve --help\" lists the flags."),
		kong.DefaultEnvars("NODEYARD"),
		kong.Vars{"dataDir": filepath.Join(dataHome, "nodeyard")},
	}
}

// Run runs the command that the process was started with, and returns its exit code. A signal ends ctx.
func Run(ctx context.Context) int {
	// The image links this name to the program, for the pods of actions.
	if filepath.Base(os.Args[0]) == "nsenter" {
		fmt.Fprintln(os.Stderr, "nsenter:", action.Nsenter(os.Args[1:]))
		const cannotRun = 126
		return cannotRun
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	tuneCollector()
	klog.SetLogger(logr.Discard()) // client-go's errors come back to us, and are said once.

	code, err := parseAndRun(ctx)
	if err != nil {
		fmt.Fprintln(os.Stderr, "nodeyard:", err)
	}
	return int(code)
}

// parseAndRun returns no error for an outcome that has been printed, or for a server that a signal has ended.
func parseAndRun(ctx context.Context) (exitCode, error) {
	options := append(parserOptions(xdg.DataHome), kong.BindTo(ctx, (*context.Context)(nil)))
	args := fromKubectl(os.Args[1:])
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-nodeyard") {
		options = append(options, kong.Name("kubectl nodeyard"))
		// Nobody expects a plugin to start a server unasked.
		args = lo.Ternary(len(args) == 0, []string{"--help"}, args)
	}
	command, err := kong.Must(&commands{}, options...).Parse(args)
	if err != nil {
		return exitError, cmp.Or(checkKubectlFlags(args), err)
	}
	err = command.Run()
	_, isAnswer := errors.AsType[exitCode](err)
	_, interrupted := errors.AsType[interruptedError](err)
	switch {
	case isAnswer:
		return exitCodeOf(err), nil
	case err == nil || ctx.Err() != nil && !interrupted:
		return exitOK, nil
	}
	return exitCodeOf(err), err
}
