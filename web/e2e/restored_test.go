package e2e_test

import (
	"net/http"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// restoreOf backs a running server up, and returns the flag for a data folder into which that is restored.
func restoreOf(t *testing.T, s *harness.Server) (folderFlag string) {
	backup := harness.WriteFile(t, "backup", s.As(harness.Admin).Post("/api/v1/backup", "").Is(http.StatusOK).Body)
	folderFlag = "--data-dir=" + t.TempDir()
	harness.RunToEnd(t, 0, "Restored", "restore", backup, folderFlag)
	return folderFlag
}

func TestRestoredWorkDoesNothingUntilAPersonResumesIt(t *testing.T) {
	pool, drained := harness.NewPool(t, labtest.Full)
	downed, dropped := pool.Node(), pool.Node()
	apps := map[string]string{"db": drained, "queue": downed, "cache": dropped}
	for name, node := range apps {
		app := pool.App(name).With(harness.Preferring(node))
		pool.Run(app.StatefulSet(1), app.Budget(0))
	}
	maintained, spare := pool.Node(), pool.Node()
	before := harness.Serve(t, pool.Kubeconfig)
	ana := before.As(harness.Admin)
	d := ana.Drain(drained, "")
	ana.AwaitFirstPod(d.ID, drain.Blocked)
	drains := []string{d.ID}
	for _, node := range []string{downed, dropped} {
		ana.AddHost(node, "")
		id := *harness.Decoded[api.Host](ana.Post("/api/v1/hosts/"+node+"/down", "").Is(http.StatusAccepted)).Move.Drain
		ana.AwaitFirstPod(id, drain.Blocked)
		drains = append(drains, id)
	}
	r := ana.Maintain(naming(maintained) + `,"afterDrain":"reboot"`)
	r.Await("running: waiting")

	folder := restoreOf(t, before)
	for _, id := range drains {
		ana.Post("/api/v1/drains/"+id+"/cancel", "").Is(http.StatusOK)
		ana.AwaitEnd(id, drain.Cancelled)
	}
	before.Kill()
	for name := range apps {
		pool.DeleteBudget(name)
	}

	witness := pool.Witness()
	after := harness.Serve(t, pool.Kubeconfig, folder)
	ana = after.As(harness.Admin)
	r.Client = ana
	awaitSuspended := func() {
		for _, id := range drains {
			ana.AwaitDrain(id, "it waits", func(d api.Drain) bool { return d.Restored })
		}
		// A drain that starts now shows that the controllers have had their turn.
		ana.AwaitEnd(ana.Drain(spare, "").ID, drain.Succeeded)
		ana.Post("/api/v1/nodes/"+spare+"/uncordon", "").Is(http.StatusOK)
		r.Await("paused: waiting", "from a backup")
		ana.Get("/api/v1/maintenances").Is(http.StatusOK, `"restored":true`, "may no longer be drained")
		if len(witness.Removed()) > 0 || !harness.Exists(pool, downed) || !ana.Host(downed).Move.Restored {
			t.Fatal("restored work went on by itself")
		}
	}
	awaitSuspended()
	after.Kill()
	after.Start()
	awaitSuspended()

	ana.Post("/api/v1/drains/"+drains[1]+"/resume", "").IsProblem(http.StatusConflict, "drain-state", "Resume that")
	after.As(harness.Operator).Post("/api/v1/hosts/"+downed+"/resume", "").Is(http.StatusForbidden)
	ana.Get("/hosts/"+dropped).Says("#move", "paused", "from a backup", "Cancel it")
	ana.Submit("/hosts/"+dropped+"/cancel", nil).Is(http.StatusSeeOther)
	ana.AwaitEnd(drains[2], drain.Cancelled)
	ana.AwaitMove(dropped, hosts.TransitionFailed, "ana has cancelled it")

	ana.Get("/drains/"+d.ID).Says("#drain-state", "Paused").Says("#resume", "Resume")
	ana.Submit("/drains/"+d.ID+"/resume", nil).Is(http.StatusSeeOther)
	ana.AwaitEnd(d.ID, drain.Succeeded)
	ana.Post("/api/v1/hosts/"+downed+"/resume", "").Is(http.StatusOK)
	ana.AwaitMove(downed, hosts.TransitionSucceeded, "is deleted")
	r.Command("resume")
	r.Await("running: waiting")
	if !harness.Exists(pool, dropped) || len(pool.PodsOn(dropped)) != 1 {
		t.Error("the cancelled down has touched its node")
	}
}
