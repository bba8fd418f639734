//go:build linux && amd64

package rocmtest

import (
	"regexp"
	"testing"
)

func TestRacesInHIP(t *testing.T) {
	if *execFlags != "" {
		t.Skip("this program chooses its own checks")
	}
	const produceThenConsume = `queue-race: .*\n +write by kernel produce .*\n +read by kernel consume `
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "races", flags: []string{"-gline-tables-only"}}.build(t, runtime)
		variant := func(name, which string) job {
			return job{program: program, args: []string{name, which}, env: []string{"DOORBELL_CHECK=1"}}
		}
		variant("lookAlikes", "correct").pass(t)
		variant("hostWrites", "correct").pass(t)
		for name, want := range map[string]string{
			"reverse":       `shared-race: .*\n.* reverseFaulty at \S*races.cu:3[68] .*\n.*races.cu:3[68] `,
			"readHistogram": `shared-race: `,
			"lostUpdate":    `global-race: .* two groups`,
			"handOver":      `global-race: `,
			"lastGroupSums": `global-race: `,
			"readFresh":     `uninitialized: .* of the device buffer`,
			"shortTile":     `uninitialized: .* offset 1020 of shared memory`,
			"shortUpload":   `uninitialized: .* offset 8188 of the device buffer`,

			"shortStores":       `uninitialized: .* offset [4-8]\d\d\d of the device buffer of 83886080 bytes`,
			"gapsLeftByKernel":  `uninitialized: .* of the device buffer`,
			"storeWhileRunning": `uninitialized: .* offset 4 of the device buffer`,

			"afterWarmUp":           produceThenConsume,
			"clearedAgain":          `queue-race: `,
			"smallUpload":           `queue-race: `,
			"missingStreamWait":     produceThenConsume,
			"sleepInPlaceOfWait":    produceThenConsume,
			"eventRecordedTooEarly": `queue-race: `,
			"syncOfWrongStream":     produceThenConsume,
			"nonBlockingStream":     `queue-race: `,
			"overwrittenWhileRead":  `queue-race: `,
			"upload":                `queue-race: `,
			"download":              `queue-race: `,
		} {
			t.Run(name, func(t *testing.T) {
				o := variant(name, "faulty").run(t)
				if o.state.ExitCode() != 66 || !regexp.MustCompile(`^`+reportPrefix+want).MatchString(o.stderr) {
					t.Errorf("want status 66 and a first report like\n%s\ngot %v", want, o)
				}
				variant(name, "correct").pass(t)
			})
		}
	})
}
