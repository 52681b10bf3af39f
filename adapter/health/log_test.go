package health

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade"
)

func TestTheLogAgreesWithASliceOfEveryChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 5).Draw(t, "size")
		log, model := newChangeLog(size), []degrade.Transition{}
		var waiting []<-chan struct{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				model = append(model, degrade.Transition{Reason: strconv.Itoa(len(model))})
				log.add(model[len(model)-1])
				for _, grown := range waiting {
					require.True(t, isClosed(grown), "a reader sleeps through a change")
				}
				waiting = nil
			},
			"after": func(t *rapid.T) {
				position := rapid.IntRange(0, len(model)+2).Draw(t, "position")
				changes, grown, ok := log.after(uint64(position))
				require.Equal(t, position <= len(model) && len(model)-position <= size, ok)
				if ok {
					require.Equal(t, model[position:], changes)
					require.False(t, isClosed(grown))
					waiting = append(waiting, grown)
				}
			},
			"recent": func(t *rapid.T) {
				n := rapid.IntRange(0, 7).Draw(t, "n")
				changes, position := log.recent(n)
				require.EqualValues(t, len(model), position)
				require.Equal(t, model[len(model)-min(n, size, len(model)):], changes)
			},
		})
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func FuzzOnlyOurOwnEventIDsArePositions(f *testing.F) {
	for _, id := range []string{"", "2", "BOOT-2", "BOOT-02", "BOOT-+2", "BOOT--1", "OTHER-2", "BOOT-18446744073709551615", "BOOT-18446744073709551616"} {
		f.Add(id, uint64(len(id)))
	}
	f.Fuzz(func(t *testing.T, id string, n uint64) {
		log := newChangeLog(2)
		log.epoch = "BOOT"
		for range 3 {
			log.add(degrade.Transition{})
		}
		position, ok := log.position(id)
		if ok {
			require.Regexp(t, `^BOOT-(0|[1-9][0-9]*)$`, id)
			_, _, ok = log.after(position)
		}
		assert.Equal(t, id == "BOOT-1" || id == "BOOT-2" || id == "BOOT-3", ok, "whether it is replayed")

		position, ok = log.position(log.id(n))
		assert.True(t, ok)
		assert.Equal(t, n, position)
	})
}
