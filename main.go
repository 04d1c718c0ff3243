// Nodeyard is a web dashboard that shows, cordons and drains Kubernetes nodes.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/nodeyard/nodeyard/web/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	code := cli.Run(ctx)
	stop()
	os.Exit(code)
}
