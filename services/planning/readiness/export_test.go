package readiness_test

import (
	"fmt"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
)

func TestANameStaysTextInEveryExport(t *testing.T) {
	const name = "x\n```\n<b>[a](https://example.com) @all \"q\": #1"
	f := newFixture()
	f.deploy(web(), "a1 b1")
	f.budget(name, 2, 2, 2)
	report := f.check()
	report.Rows[0].Owner = "=1+1"

	var patched policyv1.PodDisruptionBudget
	labtest.Must(t, yaml.UnmarshalStrict([]byte(report.Rows[0].Fix.Snippet), &patched))
	if patched.Name != name || patched.Spec.MaxUnavailable.IntValue() != 1 {
		t.Errorf("the snippet reads as %+v", patched)
	}
	markdown := string(report.Markdown("prod_1"))
	prose, _, _ := strings.Cut(markdown, "```yaml")
	if strings.Count(markdown, "\n```") != 2 || !strings.Contains(prose, `\<b\>\[a\](https\://example.com) \@all`) || !strings.Contains(prose, `of prod\_1`) {
		t.Errorf("the Markdown is:\n%s", markdown)
	}
	if sheet := string(report.Sheet()); !strings.Contains(sheet, "\r\n'=1+1,shop,Deployment/web,blocks,budgetBlocks,") {
		t.Errorf("the sheet is:\n%s", sheet)
	}
}

func TestRowsWithoutAnOwnerComeLast(t *testing.T) {
	var got []string
	for _, group := range readiness.ByOwner([]readiness.Row{{Owner: "b"}, {}, {Owner: "a"}, {Owner: "b"}}) {
		got = append(got, fmt.Sprint(group.Name(), " ", len(group.Rows)))
	}
	if strings.Join(got, ", ") != "a 1, b 2, No owner 1" {
		t.Errorf("got %q", got)
	}
}
