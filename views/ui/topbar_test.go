package ui

import "testing"

func TestTheBadgeKeepsThePageButNeverAForm(t *testing.T) {
	for here, want := range map[string]string{
		"/?q=gpu&page=3":                      "/?q=gpu",
		"/readiness?owner=a":                  "/readiness?owner=a",
		"/capacity/removable":                 "/capacity/removable",
		"/timeline?before=70&kind=evicted":    "/timeline?kind=evicted",
		"/workloads/shop/Deployment/web":      "/workloads/shop/Deployment/web",
		"/nodes/a?at=2026-01-01":              "/nodes/a",
		"/nodes/a/drain?force=true":           "/nodes/a",
		"/hosts/a/down":                       "/hosts/a",
		"/hosts/import":                       "/hosts",
		"/edit?node=a&action=cordon":          "/",
		"/drains/20260101-x":                  "/drains",
		"/drains?node=a":                      "/drains?node=a",
		"/maintenances/new?labelSelector=a=b": "/maintenances",
		"/clusters?q=web":                     "/",
	} {
		if got := samePageElsewhere(here); got != want {
			t.Errorf("from %s it leads to %s, want %s", here, got, want)
		}
	}
}
