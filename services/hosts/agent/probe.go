package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/outbound"
)

const (
	defaultTimeout = 5 * time.Second
	maxOutputBytes = 200
)

func (c Check) run(ctx context.Context) error {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	switch {
	case c.TCP != "":
		err = probeTCP(ctx, c.TCP)
	case c.HTTP != "":
		err = probeHTTP(ctx, c.HTTP)
	default:
		err = probeCommand(ctx, c.Command)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %s", timeout)
	}
	return err
}

func probeTCP(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	_ = conn.Close()
	return nil
}

func probeHTTP(ctx context.Context, address string) error {
	reply, err := outbound.Call(ctx, outbound.Client(""), http.MethodGet, address, nil, nil)
	if err == nil && reply.Status >= http.StatusBadRequest {
		return fmt.Errorf("it answered %d", reply.Status)
	}
	return err
}

// probeCommand gives up on a process that can't be killed, such as one on a hung mount.
func probeCommand(ctx context.Context, argv []string) error {
	output := &limitedBuffer{}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdout, command.Stderr = output, output
	command.WaitDelay = time.Second
	killWithChildren(command)
	done := make(chan error, 1)
	go func() { done <- command.Run() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		if text := strings.Join(strings.Fields(string(*output)), " "); err != nil && text != "" {
			return fmt.Errorf("%s (%w)", text, err)
		}
		return err
	}
}

// limitedBuffer keeps the start of a command's output, and discards the rest.
type limitedBuffer []byte

func (b *limitedBuffer) Write(p []byte) (int, error) {
	room := maxOutputBytes - len(*b)
	*b = append(*b, p[:min(len(p), room)]...)
	return len(p), nil
}
