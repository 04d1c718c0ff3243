package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/web/cli/client"
)

// cancelPatience outlasts the requests with which a cancelled drain ends.
const cancelPatience = 20 * time.Second

type drainCommand struct {
	Node string `arg:"" help:"The node to drain."`
	drainOptions
	Reason        string `env:"-" placeholder:"TEXT" help:"Why. It is shown with the node's cordon."`
	DespiteFreeze bool   `env:"-" help:"Go ahead in a server's freeze. For admins."`
	destination
}

// Help is kong's hook for the longer text of a command.
func (*drainCommand) Help() string {
	return `Its defaults differ from kubectl's:

  - It waits for Jobs, and for pods that ask not to be evicted.
  - It refuses a pod that fits nowhere or is not made again, unless you consent.
  - It leaves DaemonSets' pods, and gives up after 10m plus the longest grace period.
  - It changes nothing if it refuses, not even the cordon.
  - Consent covers only the pods that are there at the start.

In a terminal it asks first. Ctrl-C cancels the drain, and leaves the node cordoned. Without --server it can't know of a server's freeze.

It exits with 0 if the node is drained without harm, 1 on an error, 3 if it is refused with nothing changed, and 4 if it has begun and then failed, was cancelled or harmed a workload.`
}

// drainRequest is the body that starts a drain.
type drainRequest struct {
	Node          string        `json:"node"`
	Reason        string        `json:"reason"`
	Options       rules.Options `json:"options"`
	DespiteFreeze bool          `json:"despiteFreeze"`
}

func (c *drainCommand) Run(ctx context.Context) error {
	// A reader that goes away must not end the process in the middle of a drain.
	signal.Ignore(syscall.SIGPIPE)
	c.Node = nodeName(c.Node)
	return c.open(ctx, fleet.Drain, func(s session) error {
		if _, err := s.showPlan(ctx, api.PlanRequest{Nodes: []string{c.Node}, Options: c.request()}); err != nil {
			return err
		}
		if s.isTerminal && !s.ask(ctx, "Drain "+c.Node+" in "+s.cluster+"?") {
			return s.decline()
		}
		started, err := c.start(ctx, s)
		if err != nil {
			return err
		}
		return s.follow(ctx, started)
	})
}

func (s session) decline() error {
	s.say("Nothing was changed.")
	return exitStopped
}

// start asks a person for the consent that a refusal offers. It waits out a Ctrl-C for the answer, which says whether there is a drain to cancel.
func (c *drainCommand) start(ctx context.Context, s session) (api.Drain, error) {
	request := drainRequest{Node: c.Node, Reason: c.Reason, Options: c.request(), DespiteFreeze: c.DespiteFreeze}
	for ctx.Err() == nil {
		started, err := client.Send[api.Drain](context.WithoutCancel(ctx), s.api, http.MethodPost, "/drains", request)
		refusal, refused := errors.AsType[*client.RefusalError](err)
		switch {
		case err != nil && !refused:
			return started, interruptedError(fmt.Sprintf("%v; the drain may have started, so look at %s/drains", err, s.api.URL))
		case refused && refusal.Code == "drain-running" && !s.isLocal:
			return started, fmt.Errorf("%w See %s/nodes/%s", err, s.api.URL, c.Node)
		case err == nil || refusal.Options == nil:
			return started, err
		}
		s.say("This drain would cost what can't be undone:")
		for _, finding := range refusal.Findings {
			s.say("  %s/%s: %s", finding.Namespace, finding.Name, finding.Message)
		}
		if !s.isTerminal {
			printJSON(s.console, refusal.Problem)
			s.warn("nodeyard: %s needs consent, and nothing was changed. %s", c.Node, c.flagsToAdd(*refusal.Options))
			return started, exitStopped
		}
		if !s.ask(ctx, "Accept that?") {
			break
		}
		request.Options = *refusal.Options
	}
	return api.Drain{}, s.decline()
}

// follow shows the drain to its end. A signal cancels it, also on a server.
func (s session) follow(ctx context.Context, started api.Drain) error {
	path := "/drains/" + started.ID
	if !s.isLocal {
		s.say("Its page, on which it can be resumed after a freeze: %s%s", s.api.URL, path)
	}
	err := s.api.FollowDrain(ctx, started.ID, newProgress(s.console, started).see)
	if ctx.Err() != nil {
		err = s.cancel(context.WithoutCancel(ctx), started.ID)
	}
	ended, readErr := client.Send[api.Drain](context.WithoutCancel(ctx), s.api, http.MethodGet, path, client.NoBody{})
	if readErr != nil || ended.State == drain.Running {
		return s.errLeftRunning(started, lo.CoalesceOrEmpty(readErr, err))
	}
	printJSON(s.console, ended)
	s.say("%s", ended.Message)
	if s.isLocal {
		s.explainUncordon(context.WithoutCancel(ctx), ended.Node)
	}
	s.say("%s: %s", ended.Node, lo.FromPtr(ended.Headline))
	return lo.Ternary(ended.State == drain.Succeeded && !ended.Harmed, exitOK, exitHarmed)
}

// cancel waits for the drain's end. Its error counts only if the drain still runs, since the drain may have ended by itself.
func (s session) cancel(ctx context.Context, id string) error {
	s.warn("Cancelling the drain.")
	ctx, stop := context.WithTimeout(ctx, cancelPatience)
	defer stop()
	if _, err := client.Send[api.Drain](ctx, s.api, http.MethodPost, "/drains/"+id+"/cancel", client.NoBody{}); err != nil {
		return err
	}
	return s.api.FollowDrain(ctx, id, func(api.Event) {})
}

// explainUncordon is for a cluster in which no server removes the marks after kubectl's uncordon.
func (s session) explainUncordon(ctx context.Context, name string) {
	node, err := client.Get[api.NodeDetail](ctx, s.api, "/nodes/"+name)
	if err != nil || node.Cordon == nil {
		return
	}
	s.say("To let pods back onto it: kubectl uncordon %s", name)
	if lo.SomeBy(node.Cordon.Holds, func(hold api.Hold) bool { return hold.KeepNode }) {
		s.warn("Autoscalers are told to keep it. Unless a Nodeyard server runs, end that after the uncordon: kubectl annotate node %s %s- %s-",
			name, neighbours.Karpenter.KeepAnnotation, neighbours.ClusterAutoscaler.KeepAnnotation)
	}
}

func (s session) errLeftRunning(d api.Drain, cause error) error {
	if s.isLocal {
		return interruptedError(fmt.Sprintf("the drain's end was not seen (%v); it stops now, and %s stays cordoned", cause, d.Node))
	}
	return interruptedError(fmt.Sprintf("the drain's end was not seen (%v); %s is cordoned, and the drain may still be running: %s/drains/%s", cause, d.Node, s.api.URL, d.ID))
}
