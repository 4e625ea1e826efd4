package mask_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/fixpoint/fixpoint/mask"
)

func Example() {
	dbPassword := "open sesame"
	masker, err := mask.New(mask.Options{
		Secrets:  true,
		PII:      true,
		Values:   []string{dbPassword},
		Patterns: []mask.Pattern{{Name: "employee", Regexp: `EMP-\d{6}`}},
	})
	if err != nil {
		log.Fatal(err)
	}
	session := masker.NewSession()

	safe := session.Mask("EMP-004217 is ada@example.com")
	fmt.Println(strings.Contains(safe, "004217"), strings.Contains(safe, "ada@"))
	fmt.Println(session.Restore(safe))

	_, err = masker.NewSession().Restore(safe)
	fmt.Println(errors.Is(err, mask.ErrUnknownPlaceholder))
	// Output:
	// false false
	// EMP-004217 is ada@example.com <nil>
	// true
}
