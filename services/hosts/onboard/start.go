package onboard

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/store"
)

// Request asks for a run.
type Request struct {
	Recipe string `json:"recipe"`
	SSH    SSH    `json:"ssh"`
	// Review has the run wait, after its survey, until it is approved. It is true if nil.
	Review *bool `json:"review"`
}

var errOff = fault.New(fault.Forbidden, "onboarding-off", "Onboarding is off. Whoever runs Nodeyard can name the address ranges that it may connect to.").SetBy("--onboard-cidrs")

// Start connects, surveys the host and queues the run. If it returns a refusal, the host is unchanged.
func (s *Service) Start(ctx context.Context, caller access.Caller, name string, request Request) (started Onboarding, err error) {
	change := audit.Change{Action: "onboard", Target: hosts.Target(name), Detail: "Recipe " + phrase.Clip(request.Recipe, 64) + ".", Continues: true}
	err = s.operations.Do(ctx, caller, access.ManageHosts, change, func(ctx context.Context) error {
		r, err := s.newRun(caller, name, request)
		if err != nil {
			return err
		}
		if err := s.open.takePlace(); err != nil {
			return err
		}
		if err := r.prepare(ctx, request.SSH); err != nil {
			r.close()
			return err
		}
		started, _ = r.snapshot()
		s.open.add(r)
		return nil
	})
	return started, err
}

func (s *Service) newRun(caller access.Caller, name string, request Request) (*run, error) {
	host, err := s.hosts.Get(name)
	at := slices.IndexFunc(s.config.Recipes, func(r Recipe) bool { return r.Name == request.Recipe })
	switch {
	case !s.Enabled():
		return nil, errOff
	case err != nil:
		return nil, err
	case at < 0:
		return nil, fault.New(fault.Invalid, "recipe-not-found", "There is no recipe %q. The built-in ones are agent and kubeadm-worker.", phrase.Clip(request.Recipe, 64))
	case strings.ContainsAny(request.SSH.Password, "\r\n") || strings.ContainsFunc(request.SSH.User, unicode.IsControl) || len(request.SSH.User) > 128:
		return nil, badLogin("The user and the password must each be one short line.")
	}
	address, err := withPort(cmp.Or(request.SSH.Address, host.InternalIP, host.ExternalIP))
	now := s.config.Clock.Now().UTC()
	return &run{Service: s, caller: caller, recipe: s.config.Recipes[at], pinned: host.HostKey, Onboarding: Onboarding{
		ID: store.NewID(now), Host: name, HostID: host.ID, Recipe: request.Recipe, By: caller.Name, Address: address, User: cmp.Or(request.SSH.User, "root"),
		State: Running, Message: waitingForTurn, Started: now, AwaitsApproval: ptr.Deref(request.Review, true),
	}}, cmp.Or(host.CheckIdle(), err)
}

func (r *run) prepare(ctx context.Context, login SSH) error {
	login.Address, login.User = r.Address, r.User
	login.HostKey = strings.TrimSpace(login.HostKey)
	r.secrets = login.secrets()
	client, err := r.connect(ctx, login, r.pinned)
	if err != nil {
		return err
	}
	r.shell = &shell{client: client}
	if err := r.shell.becomeRoot(ctx, login); err != nil {
		return err
	}
	if r.Survey, err = r.shell.survey(ctx, r.Address); err != nil {
		return err
	}
	if err := r.checkFit(ctx); err != nil {
		return err
	}
	if r.AwaitsApproval {
		r.Message = "Nothing has changed yet. Look at what was found, then install."
	}
	return r.begin(ctx, cmp.Or(r.pinned, login.HostKey))
}

// checkFit refuses before the first step what would fail at a later one.
func (r *run) checkFit(ctx context.Context) (err error) {
	server, _ := url.Parse(r.config.Server) // It has been checked.
	serverIsLocal := server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback()
	switch {
	case r.Survey.Cluster != "" && r.Survey.Cluster != r.conn.ID:
		return fault.New(fault.Conflict, "other-cluster", "%s was installed for another cluster (%s). Reset the machine and remove %s on it first.", r.Host, r.Survey.Cluster, marker)
	case slices.Contains(r.Survey.Roles, r.Recipe):
		return fault.New(fault.Conflict, "already-installed", "%s is already installed on %s. To install it again, remove its line from %s there.", r.Recipe, r.Host, marker)
	case r.recipe.has(func(s RecipeStep) bool { return s.Await == NodeReady }) && len(validation.IsDNS1123Subdomain(r.Host)) > 0:
		return fault.New(fault.Conflict, "bad-node-name", "%s can't be a Node's name. Add the host under a name without underscores.", r.Host)
	case r.recipe.has(func(s RecipeStep) bool { return s.Await == Heartbeat }) && serverIsLocal && !r.shell.client.RemoteAddr().(*net.TCPAddr).IP.IsLoopback():
		return fault.New(fault.Conflict, "server-unreachable", "An agent on %s could not reach Nodeyard at %s. Whoever runs Nodeyard can give it a public address.", r.Host, r.config.Server).SetBy("--public-url")
	}
	if r.recipe.has(func(s RecipeStep) bool { return s.Needs == AgentBinary }) {
		r.binary, err = r.agentBinary(r.Survey)
	}
	if err == nil && r.recipe.has(func(s RecipeStep) bool { return s.Needs == JoinToken }) {
		err = r.checkJoinable(ctx)
	}
	return err
}

// checkJoinable protects a machine that was joined to another cluster without Nodeyard, and so has no marker.
func (r *run) checkJoinable(ctx context.Context) error {
	server, _, err := r.clusterInfo(ctx)
	if joined, bad := url.Parse(r.Survey.KubeletServer); err == nil && r.Survey.KubeletServer != "" && (bad != nil || hostPort(joined) != server) {
		return fault.New(fault.Conflict, "other-cluster", "The kubelet on %s belongs to the cluster at %s, not to the one at %s. Run kubeadm reset on it first.", r.Host, r.Survey.KubeletServer, server)
	}
	return err
}

// begin takes the lease first, so that the run is never stored without one.
func (r *run) begin(ctx context.Context, hostKey string) error {
	if _, err := r.leases.Renew(ctx, r.ID, leaseFor); err != nil {
		return err
	}
	return r.hosts.Amend(ctx, r.Host, func(h *hosts.Host) ([]store.TxnOp, error) {
		earlier, err := r.records.Get(ctx, r.HostID)
		if h.ID != r.HostID || h.HostKey != "" && h.HostKey != hostKey {
			err = fault.New(fault.Conflict, "host-changed", "%s was changed meanwhile. Try again.", r.Host)
		}
		if err != nil {
			return nil, err
		}
		if err := h.CheckIdle(); err != nil {
			return nil, err
		}
		r.Before = h.Install
		r.Serial = earlier.Value.Serial + 1
		r.Steps = stepsOf(r.recipe, r.config.Server, Onboarding{})
		// A forgotten key means a reinstalled machine, on which nothing is done any more.
		if h.HostKey != "" {
			r.Steps = stepsOf(r.recipe, r.config.Server, earlier.Value)
		}
		h.Install, h.HostKey = hosts.Installing, hostKey
		_, ops := r.records.Write(earlier, r.Onboarding)
		return ops, nil
	})
}
