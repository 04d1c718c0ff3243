// Package params reads the query parameters that pages and the API share.
package params

import (
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
)

// Number reads a whole number within bounds from the query.
func Number(c echo.Context, name string, fallback, least, most int) (int, error) {
	text := c.QueryParam(name)
	if text == "" {
		return fallback, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		return 0, fault.New(fault.Invalid, "bad-parameter", "%s must be a whole number from %d to %d, not %q.", name, least, most, phrase.Clip(text, 32))
	}
	return number, nil
}

// Flag reads true or false from the query. A misspelt dry run must not pass for a real one.
func Flag(c echo.Context, name string) (bool, error) {
	set, err := strconv.ParseBool(c.QueryParam(name))
	if err != nil && c.QueryParams().Has(name) {
		return false, fault.New(fault.Invalid, "bad-parameter", "%s must be true or false, not %q.", name, phrase.Clip(c.QueryParam(name), 32))
	}
	return set, nil
}

// DeletePods reads the API's consent for the pods that an edit has Kubernetes delete.
func DeletePods(c echo.Context) (consent rules.Consent, err error) {
	given, err := Flag(c, "deletePods")
	if given {
		consent = consent.With(rules.LossDeleted, rules.AnyPod)
	}
	return consent, err
}

// NodeQuery reads the filters and the order of a list of nodes.
func NodeQuery(c echo.Context) query.NodeQuery {
	return query.NodeQuery{
		Text: c.QueryParam("q"), LabelSelector: c.QueryParam("labelSelector"), PodSelector: c.QueryParam("podSelector"),
		Status: c.QueryParam("status"), Role: c.QueryParam("role"), Zone: c.QueryParam("zone"), Pool: c.QueryParam("pool"),
		Drainable: c.QueryParam("drainable"), Sort: c.QueryParam("sort"), Columns: strings.Join(c.QueryParams()["columns"], ","),
	}
}

// CapacityQuery reads the capacity questions.
func CapacityQuery(c echo.Context) query.CapacityQuery {
	return query.CapacityQuery{
		GroupBy: c.QueryParam("groupBy"), Lose: c.QueryParam("lose"),
		CPU: c.QueryParam("cpu"), Memory: c.QueryParam("memory"), Resources: c.QueryParam("resources"), On: c.QueryParam("on"),
		WasteBy: capacity.WasteBy(c.QueryParam("wasteBy")),
	}
}

// RemovableQuery reads the question of which nodes could go.
func RemovableQuery(c echo.Context) query.RemovableQuery {
	return query.RemovableQuery{LabelSelector: c.QueryParam("labelSelector"), Headroom: c.QueryParam("headroom")}
}

// ReadinessQuery reads the filters of the readiness report.
func ReadinessQuery(c echo.Context) query.ReadinessQuery {
	get := func(name string) string { return strings.TrimSpace(c.QueryParam(name)) }
	return query.ReadinessQuery{
		LabelSelector: get("labelSelector"), Namespace: get("namespace"), Owner: get("owner"),
		Severity: readiness.Severity(get("severity")), TargetVersion: get("targetVersion"),
	}
}

// WorkloadQuery reads a search for workloads.
func WorkloadQuery(c echo.Context) query.WorkloadQuery {
	return query.WorkloadQuery{Text: c.QueryParam("q"), Namespace: c.QueryParam("namespace"), PodSelector: c.QueryParam("podSelector")}
}

// HostQuery reads the filters of a list of hosts.
func HostQuery(c echo.Context) hosts.Query {
	return hosts.Query{Text: c.QueryParam("q"), LabelSelector: c.QueryParam("labelSelector"), Status: c.QueryParam("status"), Role: c.QueryParam("role")}
}

// WorkloadName reads a workload's namespace, and its Kind/name, from the path.
func WorkloadName(c echo.Context) (namespace, name string) {
	return c.Param("namespace"), c.Param("kind") + "/" + c.Param("name")
}

// TimelineQuery reads the filters of the timeline.
func TimelineQuery(c echo.Context) query.TimelineQuery {
	get := func(name string) string { return strings.TrimSpace(c.QueryParam(name)) }
	return query.TimelineQuery{
		Node: get("node"), Pool: get("pool"), Namespace: get("namespace"), Workload: get("workload"), Kind: strings.Join(c.QueryParams()["kind"], ","),
		Since: get("since"), Until: get("until"), Before: get("before"),
	}
}

// AuditQuery reads the audit log's filters.
func AuditQuery(c echo.Context) query.AuditQuery {
	return query.AuditQuery{Text: c.QueryParam("q"), Since: strings.TrimSpace(c.QueryParam("since")), Until: strings.TrimSpace(c.QueryParam("until"))}
}
