// Package alerts asks Prometheus which alerts fire, and tells which node each is about.
package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/outbound"
)

const (
	queryTimeout = 5 * time.Second
	maxSeries    = 1000
)

// nodeLabels can name a node. The first that a series has decides, since "instance" may be only the exporter's address.
var nodeLabels = []model.LabelName{"exported_node", "node", "kubernetes_node", "nodename", "instance"}

// Alert is one series of the answer.
type Alert struct {
	Name string
	// Host is the name or address of the machine that it is about, or empty.
	Host string
}

// IsAbout reports whether the alert names the node, by its name or by one of its addresses.
func (a Alert) IsAbout(node *corev1.Node) bool {
	return a.Host == node.Name || a.Host != "" && slices.ContainsFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool { return address.Address == a.Host })
}

// Source is a Prometheus, and the query whose series are the alerts that count.
type Source struct {
	api   promv1.API
	query string
}

// NewSource returns nil if there is no address.
func NewSource(address, tokenFile, query string) (*Source, error) {
	if address == "" {
		return nil, nil
	}
	client, err := promapi.NewClient(promapi.Config{Address: address, Client: outbound.Client(tokenFile)})
	return &Source{api: promv1.NewAPI(client), query: query}, err
}

// Firing returns the alerts. An answer that may lack some is an error.
func (s *Source) Firing(ctx context.Context) ([]Alert, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// With no time, Prometheus uses its own clock.
	value, warnings, _, err := s.api.Query(ctx, s.query, time.Time{}, promv1.WithLimit(maxSeries))
	series, isVector := value.(model.Vector)
	switch {
	case err != nil:
		return nil, errors.New(outbound.ErrorText(err))
	case !isVector:
		return nil, errors.New("--maintenance-alert-query gives no instant vector")
	case len(series) >= maxSeries:
		return nil, fmt.Errorf("the query returns %d series or more", maxSeries)
	case len(warnings) > 0:
		return nil, errors.New("its answer may be incomplete: " + strings.Join(warnings, "; "))
	}
	firing := make([]Alert, len(series))
	for i, sample := range series {
		firing[i] = alertOf(sample.Metric)
	}
	return firing, nil
}

func alertOf(labels model.Metric) Alert {
	alert := Alert{Name: cmp.Or(string(labels[model.AlertNameLabel]), labels.String())}
	for _, name := range nodeLabels {
		alert.Host = cmp.Or(alert.Host, string(labels[name]))
	}
	if host, _, err := net.SplitHostPort(alert.Host); err == nil {
		alert.Host = host
	}
	return alert
}
