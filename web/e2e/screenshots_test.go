//go:build screenshots

package e2e_test

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/png"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// TestScreenshots writes the manual's pictures. "make screenshots" runs it.
func TestScreenshots(t *testing.T) {
	const node = "worker-02"
	demo := harness.Launch(t, []string{"NODEYARD_KUBE_BIN=" + string(labtest.Binaries(t))}, "demo", "--listen=127.0.0.1:0")
	link := harness.AwaitOutput(t, demo, `Sign in as admin: (\S+)\n`)
	address, _, _ := strings.Cut(link, "/login")
	harness.AwaitReady(t, address)
	b := harness.OpenBrowser(t, chromedp.Flag("hide-scrollbars", true))
	capture := func() []byte {
		picture, err := chromedp.Run(b.Ctx, chromedp.CaptureScreenshot())
		labtest.Must(t, err)
		return picture
	}
	save := func(name string, content []byte) {
		labtest.Must(t, os.WriteFile(harness.InProject("docs/images/"+name), content, 0o600))
	}

	b.Resize(1280, 720)
	b.Visit(link)
	b.Sees("#connection", "live")
	b.Until("!/Checking|not yet read/.test(document.querySelector('#nodes').innerText) && document.querySelector('#nodes .used')")
	save("nodes.png", capture())
	b.Click("#node-" + node + " .actions a")
	b.Sees("#verdict", "to evict")
	b.Sees("#connection", "live")
	save("plan.png", capture())

	b.Resize(1280, 560)
	var film recording
	harness.Evaluate[bool](b, "document.querySelectorAll('#consents input').forEach(box => box.click()), true")
	b.Fill("[name=reason]", "Kernel update")
	film.add(t, capture(), 3*time.Second)
	b.Click("#start-drain")
	b.Until("document.querySelector('#drain-state')")
	const frame = 400 * time.Millisecond
	labtest.Eventually(t, "the drain has ended, and its replacements are Ready", func() bool {
		next := time.After(frame)
		film.add(t, capture(), frame)
		<-next
		return harness.Evaluate[bool](b, "!!document.querySelector('#drain-status.good') && !/Starting|Not made yet/.test(document.querySelector('main').innerText)")
	})
	film.add(t, capture(), 4*time.Second)
	save("drain.gif", film.encode(t))
	demo.Signal(os.Interrupt)
	demo.ExitCode()
}

// recording is the frames of a moving picture, with how long each is shown.
type recording struct {
	frames []image.Image
	delays []int
}

func (r *recording) add(t *testing.T, picture []byte, shown time.Duration) {
	frame, err := png.Decode(bytes.NewReader(picture))
	labtest.Must(t, err)
	r.frames, r.delays = append(r.frames, frame), append(r.delays, int(shown/(10*time.Millisecond)))
}

func (r *recording) encode(t *testing.T) []byte {
	film := &gif.GIF{Delay: r.delays}
	for _, frame := range r.frames {
		paletted := image.NewPaletted(frame.Bounds(), commonestColours(frame))
		draw.Draw(paletted, frame.Bounds(), frame, image.Point{}, draw.Src)
		film.Image = append(film.Image, paletted)
	}
	var out bytes.Buffer
	labtest.Must(t, gif.EncodeAll(&out, film))
	return out.Bytes()
}

// commonestColours keeps a page's flat colours exact, which a fixed palette would speckle.
func commonestColours(frame image.Image) color.Palette {
	counts := map[color.Color]int{}
	for y := range frame.Bounds().Dy() {
		for x := range frame.Bounds().Dx() {
			counts[frame.At(x, y)]++
		}
	}
	colours := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int { return cmp.Compare(counts[b], counts[a]) })
	return colours[:min(len(colours), 256)]
}
