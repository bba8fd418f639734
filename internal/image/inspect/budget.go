package inspect

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/image/symbol"
)

// The limit on a report. Compression, demangling and the records themselves each make it larger than its source.
const (
	freeReportBytes = 128 << 20
	maxReportGrowth = 16  // bytes for each of the file's
	recordBytes     = 192 // about what one takes without its strings
)

var errTooMuch = fmt.Errorf("the report stops at the limit of %d MiB and %d times the file",
	freeReportBytes>>20, maxReportGrowth)

// A budget is what a report may still take.
type budget struct {
	bytes int64
	names symbol.Demangler
}

func budgetFor(fileSize int64) *budget {
	return &budget{bytes: freeReportBytes + maxReportGrowth*fileSize}
}

// spend pays for a record that has some strings.
func (b *budget) spend(texts ...string) {
	b.bytes -= recordBytes
	for _, text := range texts {
		b.bytes -= int64(len(text))
	}
}

func (b *budget) err() error {
	if b.bytes < 0 {
		return errTooMuch
	}
	return nil
}
