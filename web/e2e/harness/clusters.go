package harness

import (
	"net/http"
	"slices"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func (c Client) In(prefix string) Client {
	c.Base += prefix
	return c
}

func MergedKubeconfig(t testing.TB, labs ...*lab.Lab) string {
	merged := WriteFile(t, "kubeconfig", "")
	labtest.Must(t, lab.MergeKubeconfigs(merged, labs...))
	return merged
}

func AllReachable(rows []api.ClusterOverview) bool {
	return !slices.ContainsFunc(rows, func(row api.ClusterOverview) bool { return !row.Reachable || row.Blockers == nil })
}

func (c Client) AwaitClusters(what string, holds func(rows []api.ClusterOverview) bool) (rows []api.ClusterOverview) {
	c.T.Helper()
	labtest.Eventually(c.T, what, func() bool {
		rows = Decoded[api.List[api.ClusterOverview]](c.Get("/api/v1/clusters").Is(http.StatusOK)).Items
		return holds(rows)
	})
	return rows
}
