package agent

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

const (
	defaultInterval = 10 * time.Second
	sendTimeout     = 5 * time.Second
)

// Run sends a heartbeat at each interval and whenever a check's status changes, and a last one when ctx ends.
// Checks run apart from the heartbeat, so that a slow one doesn't make the host look lost.
func Run(ctx context.Context, config Config, facts heartbeat.Facts, send Send, log *slog.Logger) {
	interval := cmp.Or(config.Interval, defaultInterval)
	results := newResults(config.Checks)
	var checking sync.WaitGroup
	defer checking.Wait()
	for i, check := range config.Checks {
		probe := background.Every(interval, func(ctx context.Context) {
			err := check.run(ctx)
			if ctx.Err() == nil {
				results.record(i, err)
			}
		})
		checking.Go(func() { probe(ctx) })
	}
	r := reporter{send: send, log: log, lastProblem: "not yet sent"}
	for {
		beat := heartbeat.Beat{Facts: facts, Checks: results.current()}
		next := time.After(interval)
		r.report(ctx, beat)
		select {
		case <-ctx.Done():
			beat.Stopping = true
			r.report(ctx, beat)
			return
		case <-results.statusChanged:
		case <-next:
		}
	}
}

// reporter sends heartbeats, and logs only when the outcome differs from the last.
type reporter struct {
	send        Send
	log         *slog.Logger
	lastProblem string
}

func (r *reporter) report(ctx context.Context, beat heartbeat.Beat) {
	// A heartbeat that is cancelled midway could still arrive, after the one that says the agent is stopping.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	problem := ""
	if err := r.send(ctx, beat); err != nil {
		problem = outbound.ErrorText(err)
	}
	if problem == r.lastProblem {
		return
	}
	r.lastProblem = problem
	if problem == "" {
		r.log.Info("the server hears this agent")
	} else {
		r.log.Warn("a heartbeat was not delivered; trying on", "cause", problem)
	}
}
