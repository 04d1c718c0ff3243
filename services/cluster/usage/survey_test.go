package usage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestALargeClusterIsMeasuredWholeAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const namespaces, podsEach = 8, 500
		c := newFakeCluster(t, "n1")
		c.serveNodeMetrics()
		byNamespace := map[string][]*cluster.Pod{}
		for i := range namespaces {
			pod := lab.NewApp(fmt.Sprint("team", i), fmt.Sprint("app", i), "1", "").Pod()
			_, byNamespace[pod.Namespace] = clustertest.PutReplicaSet(c.model, pod, slices.Repeat([]string{"n1"}, podsEach)...)
		}
		var served atomic.Int64
		c.HandleFunc(metricsAPI+"/namespaces/{namespace}/pods", func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("namespace") == "team3" {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			var list metrics.PodMetricsList
			for i, pod := range byNamespace[r.PathValue("namespace")] {
				used := []metrics.ContainerMetrics{{Usage: lab.Resources(fmt.Sprint(100+i%2*200, "m"), "1Mi")}}
				list.Items = append(list.Items, metrics.PodMetrics{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Timestamp: metav1.Now(), Containers: used})
			}
			served.Add(int64(len(list.Items)))
			labtest.Must(t, json.NewEncoder(w).Encode(list))
		})
		survey := NewSurvey(c.runMonitor())
		labtest.Background(t, survey.Run)

		const elapsed = namespaces*podsEach*time.Second/podsPerSecond - time.Second
		advance(elapsed)
		for namespace, pods := range byNamespace {
			average, measured := survey.Of(pods[0])
			if measured == (namespace == "team3") || measured && (average.Mean.CPU != 200 || average.Peak.CPU != 300 || average.Samples != 1) {
				t.Errorf("after one round %s has %+v", namespace, average)
			}
		}
		if survey.Hint() == "" {
			t.Error("it doesn't say that a namespace has failed")
		}
		advance(time.Minute - elapsed)
		if pods := served.Load(); pods > 60*podsPerSecond+podsEach {
			t.Errorf("it read %d pods in a minute", pods)
		}
	})
}

func TestAnAverageCoversHalfADayToADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := clustertest.PutPod(cluster.NewModel(), lab.NewApp("shop", "web", "1", "").Pod(), "n1")
		var averages Averages
		began := time.Now()
		measureHourly := func(hours int, cpu int64) Average {
			for range hours {
				averages.Record(time.Now(), []*cluster.Pod{pod}, func(*cluster.Pod) (allocation.Amounts, bool) { return allocation.Amounts{CPU: cpu}, true })
				time.Sleep(time.Hour)
			}
			average, _ := averages.Of(pod)
			return average
		}
		measureHourly(12, 900)
		if got := measureHourly(12, 100); got.Mean.CPU != 500 || got.Peak.CPU != 900 || got.Samples != 24 || !got.From.Equal(began) || got.Until.Sub(began) != 23*time.Hour {
			t.Errorf("after a day it is %+v", got)
		}
		if got := measureHourly(1, 100); got.Mean.CPU != 100 || got.Peak.CPU != 100 || got.From.Sub(began) != 12*time.Hour {
			t.Errorf("an hour later it is %+v", got)
		}
		averages.endRound(time.Now().Add(time.Second))
		if got, measured := averages.Of(pod); measured {
			t.Errorf("an hour after the last sample it is still %+v", got)
		}
	})
}
