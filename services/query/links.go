package query

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// LinkConfig has an admin's links to other tools, each as TITLE=URL.
type LinkConfig struct {
	NodeLink     []string `group:"Links" sep:";" placeholder:"TITLE=URL" help:"A link on each node's page. The URL may have {node} and {cluster}. Repeat it for more."`
	WorkloadLink []string `group:"Links" sep:";" placeholder:"TITLE=URL" help:"A link on each workload's page. The URL may have {namespace}, {kind}, {name} and {cluster}."`
}

// Link leads to another tool.
type Link struct{ Title, URL string }

var (
	linkPlaceholder      = regexp.MustCompile(`\{[a-z]+\}`)
	nodePlaceholders     = []string{"{cluster}", "{node}"}
	workloadPlaceholders = []string{"{cluster}", "{namespace}", "{kind}", "{name}"}
)

// Check refuses a link that would lead nowhere.
func (c LinkConfig) Check() error {
	if err := checkLinks("--node-link", c.NodeLink, nodePlaceholders); err != nil {
		return err
	}
	return checkLinks("--workload-link", c.WorkloadLink, workloadPlaceholders)
}

func checkLinks(flag string, links, placeholders []string) error {
	for _, link := range links {
		title, address, _ := strings.Cut(link, "=")
		parsed, err := url.Parse(linkPlaceholder.ReplaceAllString(address, "x"))
		if err != nil || title == "" || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
			return fault.BadFlag("%s must be a title, = and an address that starts with https:// or http://, not %q.", flag, link)
		}
		for _, found := range linkPlaceholder.FindAllString(address, -1) {
			if !slices.Contains(placeholders, found) {
				return fault.BadFlag("%s has %s, which is not one of %s.", flag, found, strings.Join(placeholders, ", "))
			}
		}
	}
	return nil
}

// fillLinks takes a value for each placeholder. The values are escaped for any part of an address.
func fillLinks(links, placeholders []string, values ...string) []Link {
	var pairs []string
	for i, placeholder := range placeholders {
		pairs = append(pairs, placeholder, strings.ReplaceAll(url.QueryEscape(values[i]), "+", "%20"))
	}
	return lo.Map(links, func(link string, _ int) Link {
		title, address, _ := strings.Cut(link, "=")
		return Link{title, strings.NewReplacer(pairs...).Replace(address)}
	})
}

func (s *Service) nodeLinks(name string) []Link {
	return fillLinks(s.from.Links.NodeLink, nodePlaceholders, s.from.ClusterName, name)
}

func (s *Service) workloadLinks(w *Workload) []Link {
	name := cluster.ParseWorkloadName(w.Name)
	return fillLinks(s.from.Links.WorkloadLink, workloadPlaceholders, s.from.ClusterName, w.Namespace, name.Kind, name.Name)
}
