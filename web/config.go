// Package web wires the services together and serves them over HTTP: the
// router, the middleware, and the one error handler.
package web

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// Config is everything that the flags set.
type Config struct {
	Clusters               cluster.Contexts
	Store                  store.Config
	Drains                 drain.Config
	Maintenance            maintenance.Config
	NotifyURL              string
	AlertQuery, ActionsDir string
	NodeConditions         bool

	HostTimeout                  time.Duration
	Health                       autocordon.Config
	OnboardCIDRs                 []string
	RecipesDir, AgentBinariesDir string
	KubernetesAptURL             string

	Listen                  string
	TLSCertFile, TLSKeyFile string
	PublicURL               string
	FrameAncestors          []string
	TrustedProxies          []string

	OwnerLabel                         string
	DiskStats                          bool
	PrometheusURL, PrometheusTokenFile string

	TokensFile                         string
	OIDC                               access.OIDCConfig
	Roles                              access.GroupRoles
	ProxyUserHeader, ProxyGroupsHeader string
	Authorization                      Authorization
	RBAC                               rbac.Config
	EmbedSecretFile                    string
	AnonymousViewers                   bool
	SessionLifetime                    time.Duration
	KeepAudit                          time.Duration
	Timeline                           timeline.Config

	SocketsPerUser, Sockets int
	// Demo gives each cluster a made-up past, and hosts with agents in this process.
	Demo bool
}

var (
	basePattern     = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$`)
	countOrShare    = regexp.MustCompile(`^(\d{1,6}|\d{1,2}%|100%)$`)
	ancestorPattern = regexp.MustCompile(`^('self'|https?://((\*\.)?[A-Za-z0-9.-]+)(:([0-9]+|\*))?)$`)
)

func badFlag(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-flag", format, args...)
}

func (c Config) check() error {
	switch {
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		return badFlag("--tls-cert-file and --tls-key-file go together.")
	case c.SessionLifetime < time.Second || c.KeepAudit <= 0 || c.Drains.Keep <= 0:
		return badFlag("--session-lifetime, --keep-audit and --keep-drains must be at least a second.")
	case c.Store.Quota < 8<<20 || c.Store.CompactionInterval < time.Second:
		return badFlag("--data-quota must be at least 8 MiB, and --etcd-compaction-interval at least 1s.")
	case c.Timeline.Keep < 0 || c.Timeline.MaxBytes < 1<<20:
		return badFlag("--keep-timeline must not be negative, and --timeline-size must be at least 1 MiB.")
	case len(validation.IsQualifiedName(c.OwnerLabel)) > 0:
		return badFlag("--owner-label must be the key of a label, not %q.", c.OwnerLabel)
	case c.Drains.ClaimFor < 3*time.Second:
		return badFlag("--drain-claim must be at least 3s.")
	case c.Maintenance.WebhookURL != "" && c.Maintenance.TokenFile == "":
		return badFlag("--maintenance-webhook-url needs --maintenance-token-file, so that the webhook can tell Nodeyard's calls from others.")
	case strings.TrimSpace(c.AlertQuery) == "":
		return badFlag("--maintenance-alert-query must not be empty.")
	case c.Maintenance.Actions.Namespace != "" && len(validation.IsDNS1123Label(c.Maintenance.Actions.Namespace)) > 0:
		return badFlag("--action-namespace must be the name of a namespace, not %q.", c.Maintenance.Actions.Namespace)
	case c.Maintenance.Interruption < 5*time.Second:
		return badFlag("--maintenance-interruption must be at least 5s.")
	case c.HostTimeout < time.Second || c.Health.After < 0:
		return badFlag("--host-timeout must be at least 1s, and --auto-cordon-after not negative.")
	case !countOrShare.MatchString(c.Health.Max.String()):
		return badFlag("--auto-cordon-max must be a count, or a share such as 20%%, not %q.", c.Health.Max.String())
	case c.Sockets < 1 || c.SocketsPerUser < 1:
		return badFlag("--max-sockets and --max-sockets-per-user must be at least 1.")
	}
	return cmp.Or(
		c.checkAccess(),
		outbound.CheckURL("--prometheus-url", c.PrometheusURL), outbound.CheckURL("--notify-url", c.NotifyURL),
		outbound.CheckURL("--maintenance-webhook-url", c.Maintenance.WebhookURL), outbound.CheckURL("--maintenance-gate-url", c.Maintenance.GateURL),
		outbound.CheckURL("--kubernetes-apt-url", c.KubernetesAptURL), checkTokenFile(c.PrometheusTokenFile), checkTokenFile(c.Maintenance.TokenFile),
	)
}

func (c Config) fleet(listener *Listener) (fleet.Config, error) {
	targets, err := c.Clusters.Targets()
	if err != nil {
		return fleet.Config{}, err
	}
	if len(targets) > 1 {
		if err := c.checkForSeveralClusters(); err != nil {
			return fleet.Config{}, err
		}
	}
	c.Maintenance.Actions.Catalog = listener.actions
	var reviews *rbac.Config
	if c.Authorization == ByKubernetes {
		reviews = &c.RBAC
	}
	// The timelines must leave room for the records of drains.
	if quota := c.Store.EmbeddedQuota(); quota > 0 {
		c.Timeline.MaxBytes = min(c.Timeline.MaxBytes, quota/4/int64(len(targets)))
	}
	urlOf := func(context string) string {
		if len(targets) == 1 {
			return listener.URL()
		}
		return listener.URL() + route.ClusterPrefix(context)
	}
	config := fleet.Config{Clusters: targets, Store: c.Store, URLOf: urlOf, Runtime: fleet.RuntimeConfig{
		Clock: clock.RealClock{}, Drains: c.Drains, Maintenance: c.Maintenance, Health: c.Health, HostTimeout: c.HostTimeout, KeepAudit: c.KeepAudit,
		Onboard: onboard.Config{
			Ranges: listener.onboardRanges, Recipes: listener.recipes, BinariesDir: c.AgentBinariesDir, KubernetesAptURL: c.KubernetesAptURL,
		},
		NotifyURL: c.NotifyURL, AlertQuery: c.AlertQuery, NodeConditions: c.NodeConditions,
		Timeline: c.Timeline, RBAC: reviews, Portals: embeds.Portals{SecretFile: c.EmbedSecretFile},
		OwnerLabel: c.OwnerLabel, DiskStats: c.DiskStats, PrometheusURL: c.PrometheusURL, PrometheusTokenFile: c.PrometheusTokenFile,
	}}
	if c.Demo {
		config.Prepare = prepareDemo
	}
	return config, nil
}

func (c Config) checkForSeveralClusters() error {
	if actions := c.Maintenance.Actions; actions.Namespace != "" && actions.Image == "" {
		return fault.New(fault.Invalid, "bad-flag", "With several clusters, --action-namespace needs --action-image.")
	}
	if gate, err := url.Parse(c.Maintenance.GateURL); err == nil && gate.Query().Has("cluster") {
		return fault.New(fault.Invalid, "bad-flag", "With several clusters, Nodeyard tells the gate which one is meant. Take cluster= out of --maintenance-gate-url.")
	}
	return nil
}

func checkTokenFile(path string) (err error) {
	if path != "" {
		_, err = textfile.ReadToken(path)
	}
	return err
}

func (c Config) site() (site route.Site, err error) {
	for _, ancestor := range c.FrameAncestors {
		ancestor = strings.TrimSuffix(strings.TrimSpace(ancestor), "/")
		if !ancestorPattern.MatchString(ancestor) {
			return site, badFlag("--frame-ancestors takes origins such as https://portal.example.com, not %q.", ancestor)
		}
		site.FrameAncestors = append(site.FrameAncestors, ancestor)
	}
	if c.PublicURL == "" {
		return site, nil
	}
	public, err := url.Parse(c.PublicURL)
	if err != nil || public.Scheme != "http" && public.Scheme != "https" || public.Host == "" ||
		public.RawQuery+public.Fragment != "" || public.User != nil || !basePattern.MatchString(strings.TrimRight(public.Path, "/")) {
		return site, badFlag("--public-url must look like https://example.com or https://example.com/tools/nodes, not %q.", c.PublicURL)
	}
	// Browsers send an origin in lower case, and without its scheme's own port.
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
	public.Host = strings.TrimSuffix(strings.ToLower(public.Host), defaultPort)
	site.Public = public
	site.Base = strings.TrimRight(public.Path, "/")
	return site, nil
}

func parseRanges(flag string, texts []string) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, badFlag("%s takes address ranges such as 192.0.2.0/24, not %q.", flag, text)
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges, nil
}
