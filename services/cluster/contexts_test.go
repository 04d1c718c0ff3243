package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestWhichClustersTheFlagsName(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	labtest.Must(t, os.WriteFile(kubeconfig, []byte("current-context: m\nclusters: [{name: c, cluster: {}}]\n"+
		"contexts: [{name: z, context: {cluster: c}}, {name: m, context: {cluster: c}}, {name: 'a:b/c', context: {cluster: c}}]\n"), 0o600))
	for _, c := range []struct{ contexts, context, readOnly, want string }{
		{contexts: "z,m", want: "z(title) m"},
		{contexts: "*", want: "m(title) a:b/c(read-only) z(read-only)"},
		{contexts: "*", context: "z", want: "z(title) m(read-only) a:b/c(read-only)"},
		{contexts: "m,z,*", want: "m(title) z a:b/c(read-only)"},
		{contexts: "m, z,m", context: "a:b/c", readOnly: " z", want: "a:b/c(title) m z(read-only)"},
		{contexts: "in-cluster,*", readOnly: "*", want: "in-cluster(title)(pod)(read-only) m(read-only) a:b/c(read-only) z(read-only)"},
		{contexts: "m,prod", want: `The kubeconfig has no context "prod". It has: a:b/c, m, z.`},
		{contexts: "m", readOnly: "z", want: `--read-only-contexts names "z", which is not among --contexts.`},
		{readOnly: "z", want: "--read-only-contexts needs --contexts. For one cluster, use --read-only."},
	} {
		split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
		flags := cluster.Contexts{Target: cluster.Target{Kubeconfig: kubeconfig, Context: c.context, Name: "title"}, Names: split(c.contexts), ReadOnlyNames: split(c.readOnly)}
		targets, err := flags.Targets()
		var names []string
		for _, target := range targets {
			mark := func(holds bool, word string) string { return map[bool]string{true: "(" + word + ")"}[holds] }
			names = append(names, target.Context+mark(target.Name != "", target.Name)+mark(target.InCluster, "pod")+mark(target.ReadOnly, "read-only"))
		}
		got := strings.Join(names, " ")
		if err != nil {
			got = fmt.Sprint(err)
		}
		if got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestAContextThatAPodWouldMistakeForItsOwnClusterIsRefused(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	kubeconfig := filepath.Join(t.TempDir(), "config")
	labtest.Must(t, os.WriteFile(kubeconfig, []byte("clusters: [{name: c, cluster: {}}]\n"+
		"contexts: [{name: staging, context: {cluster: stagng}}, {name: in-cluster, context: {cluster: c}}]\n"), 0o600))
	for context, want := range map[string]string{"staging": `names the cluster "stagng"`, "in-cluster": "Rename that context"} {
		_, err := cluster.Contexts{Target: cluster.Target{Kubeconfig: kubeconfig}, Names: []string{context}}.Targets()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", context, err)
		}
	}
}
