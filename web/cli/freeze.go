package cli

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/web/cli/client"
)

type freezeCommand struct {
	Reason    string `env:"-" required:"" placeholder:"TEXT" help:"Why. Everyone whom it stops will read that."`
	Until     string `env:"-" placeholder:"TIME" help:"Its end: a time such as 2027-01-04T22:00, or a length such as 2h or 3d. By default it lasts until it is lifted."`
	Namespace string `env:"-" short:"n" placeholder:"NAME" help:"Freeze only this namespace's pods."`
	serverFlags
}

func (c *freezeCommand) Run(ctx context.Context) error {
	request := freeze.Request{Reason: c.Reason, Namespace: c.Namespace, Until: c.Until}
	if length, isLength := phrase.ParseLength(c.Until); isLength {
		request.Until = time.Now().Add(length).Format(time.RFC3339)
	} else if span, isTime := phrase.ParseTime(c.Until, time.Local); isTime {
		request.Until = span.End().Format(time.RFC3339)
	} else if c.Until != "" {
		return fmt.Errorf("--until must be a length such as 2h or 3d, or a time such as \"2027-01-04 22:00\", not %q", c.Until)
	}
	return c.runOnServer(ctx, func(s session) error {
		set, err := client.Send[api.Freeze](ctx, s.api, http.MethodPost, "/freezes", request)
		if err != nil {
			return err
		}
		printJSON(s.console, set)
		until := "an admin lifts it"
		if set.Until != nil {
			until = phrase.FormatTime(set.Until.Local())
		}
		s.say("%s is frozen until %s.", describeFrozen(c.Namespace), until)
		return nil
	})
}

func describeFrozen(namespace string) string {
	return lo.Ternary(namespace == "", "The cluster", "Namespace "+namespace)
}

type unfreezeCommand struct {
	Namespace string `env:"-" short:"n" placeholder:"NAME" help:"Lift this namespace's freeze, and not the cluster's."`
	serverFlags
}

// Run leaves the freezes that have not begun.
func (c *unfreezeCommand) Run(ctx context.Context) error {
	return c.runOnServer(ctx, func(s session) error {
		all, err := client.Send[api.List[api.Freeze]](ctx, s.api, http.MethodGet, "/freezes?limit=5000", client.NoBody{})
		if err != nil {
			return err
		}
		inForce := lo.Filter(all.Items, func(f api.Freeze, _ int) bool { return f.InForce && lo.FromPtr(f.Namespace) == c.Namespace })
		if len(inForce) == 0 && c.Namespace != "" {
			return fmt.Errorf("no namespace %q is frozen", c.Namespace)
		}
		for _, f := range inForce {
			if _, err := client.Send[client.NoBody](ctx, s.api, http.MethodDelete, "/freezes/"+f.ID, client.NoBody{}); err != nil {
				return err
			}
			s.say("Lifted the freeze by %s: %s", f.By, f.Reason)
		}
		printJSON(s.console, api.List[api.Freeze]{Items: inForce, Total: len(inForce)})
		for _, other := range lo.Without(all.Items, inForce...) {
			s.say("This freeze stays: %s, from %s: %s", describeFrozen(lo.FromPtr(other.Namespace)), phrase.FormatTime(other.From.Local()), other.Reason)
		}
		s.say("%s is not frozen.", describeFrozen(c.Namespace))
		return nil
	})
}
