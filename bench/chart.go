package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

const chartJob = "Kard, 20,000 from cold"

var chartPanels = []struct{ contender, title string }{
	{"evenpace", "evenpace"},
	{"retryablehttp", "go-retryablehttp, defaults"},
}

var chartLines = []struct {
	name  string
	style draw.LineStyle
	// at is the moment in each second that its value stands for.
	at    float64
	value func(testserver.Second) float64
}{
	// The allowance is read as each second begins. It is broad, to show behind a client that follows it.
	{"allowed", draw.LineStyle{Color: color.Gray{0xc4}, Width: 7}, 0, func(s testserver.Second) float64 { return s.Allowed }},
	{"sent", draw.LineStyle{Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, Width: 2}, 0.5, func(s testserver.Second) float64 { return float64(s.Requests) }},
	{"refused", draw.LineStyle{Color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, Width: 2}, 0.5, func(s testserver.Second) float64 { return float64(s.Refused) }},
}

func (b *bench) chart() error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	var panels []*plot.Plot
	var longest, highest float64
	for _, panel := range chartPanels {
		index := slices.IndexFunc(contenders, func(c contender) bool { return c.name == panel.contender })
		result, err := simulation{chartJob, index, b.seed}.run()
		if err != nil {
			return err
		}
		p, err := newPanel(panel.title, result)
		if err != nil {
			return err
		}
		panels, longest, highest = append(panels, p), max(longest, p.X.Max), max(highest, p.Y.Max)
	}

	image := vgimg.NewWith(vgimg.UseWH(10*vg.Inch, 3.8*vg.Inch), vgimg.UseDPI(150))
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 24, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 12}
	for i, p := range panels {
		p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, longest+1, 0, 1.05*highest
		p.Draw(tiles.At(draw.New(image), i, 0))
	}
	if err := savePNG(image, b.chartPath); err != nil {
		return err
	}
	b.paragraph("The chart of %q, in virtual time, is in %s.", chartJob, b.chartPath)
	return nil
}

func newPanel(title string, r sim.Result) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s\n%s calls in %s: %s refusals, %s abandoned", title, grouped(r.Calls), seconds(r.Elapsed), grouped(r.Refused), grouped(r.Lost))
	p.Title.Padding = 8
	p.X.Label.Text, p.Y.Label.Text = "seconds", "requests a second"
	p.X.Tick.Marker, p.Y.Tick.Marker = ticksEvery(10), ticksEvery(200)
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = true, true, 12, -16, 2
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{0xe4}
	p.Add(grid)

	// The last second is partial, and would look like a fall in the rate.
	history := r.History[:len(r.History)-1]
	for _, series := range chartLines {
		points := make(plotter.XYs, len(history))
		for i, second := range history {
			points[i] = plotter.XY{X: float64(i) + series.at, Y: series.value(second)}
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return nil, err
		}
		line.LineStyle = series.style
		p.Add(line)
		p.Legend.Add(series.name, line)
	}
	return p, nil
}

func ticksEvery(step int) plot.TickerFunc {
	return func(_, highest float64) (ticks []plot.Tick) {
		for value := 0; float64(value) <= highest; value += step {
			ticks = append(ticks, plot.Tick{Value: float64(value), Label: grouped(value)})
		}
		return ticks
	}
}

func savePNG(image *vgimg.Canvas, path string) error {
	var encoded bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&encoded); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o644)
}
