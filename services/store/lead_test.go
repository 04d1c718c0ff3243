package store_test

import (
	"context"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

func TestTheReplicaThatHasStoodByLongestLeadsNext(t *testing.T) {
	etcd := labtest.StartEtcd(t)
	client, led := etcd.Client(), make(chan string, 10)
	start := func(name string) (stop func()) {
		scope := open(t, store.Config{Endpoints: []string{etcd.Endpoint}}, "a")
		return labtest.Background(t, func(ctx context.Context) {
			scope.Lead(ctx, func() bool { return true }, func(ctx context.Context, _ *store.Term) {
				led <- name
				<-ctx.Done()
			})
		})
	}
	awaitStandbys := func(want int) {
		labtest.Eventually(t, "the replicas stand by", func() bool {
			all, err := client.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithKeysOnly())
			labtest.Must(t, err)
			count := 0
			for _, kv := range all.Kvs {
				count += strings.Count(string(kv.Key), "standby/")
			}
			return count == want
		})
	}
	stopFirst := start("first")
	<-led
	stopSecond := start("second")
	awaitStandbys(1)
	start("third")
	awaitStandbys(2)

	stopFirst()
	// A replica campaigns as it starts, and the others only twice a second.
	start("first again")
	second := <-led
	stopSecond()
	if third := <-led; second != "second" || third != "third" {
		t.Errorf("%s led next, and then %s", second, third)
	}
}
