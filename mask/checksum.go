package mask

import "strings"

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	return sum%10 == 0
}

func weightedSum(digits string, weights ...int) (sum int) {
	for i, weight := range weights {
		sum += weight * int(digits[i]-'0')
	}
	return sum
}

func passesResidentCheck(digits string) bool {
	sum := weightedSum(digits, 2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 5)
	return (11-sum%11)%10 == int(digits[12]-'0')
}

func passesMyNumberCheck(digits string) bool {
	check := 11 - weightedSum(digits, 6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2)%11
	if check >= 10 {
		check = 0
	}
	return check == int(digits[11]-'0')
}

// ibanLengths lists countries, each followed by the length of its IBANs.
const ibanLengths = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DK18 DO28 EE20 EG29 " +
	"ES24 FI18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 " +
	"LT20 LU20 LV21 MC27 MD24 ME22 MK19 MR27 MT31 MU30 NL18 NO15 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SE24 " +
	"SI19 SK24 SM27 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20"

// readIBAN reads the IBAN whose check digits start at an offset.
func readIBAN(text string, check int) (span, bool) {
	start := check - 2
	if !is(at(text, start), letter) || !is(text[start+1], letter) || !startsWord(text, start) {
		return span{}, false
	}
	entry := strings.Index(ibanLengths, strings.ToUpper(text[start:check]))
	if entry < 0 {
		return span{}, false
	}
	length := weightedSum(ibanLengths[entry+2:], 10, 1)
	iban, end := make([]byte, 0, 34), start
	for spaced := false; len(iban) < length; {
		c, size := narrow(text, end)
		switch {
		case is(c, alnum):
			iban, spaced = append(iban, c), false
		case (c == ' ' || c == '-') && !spaced:
			spaced = true
		default:
			return span{}, false
		}
		end += size
	}
	return span{start, end, "IBAN"}, !is(at(text, end), alnum) && passesMod97(iban)
}

func passesMod97(iban []byte) bool {
	remainder := 0
	for i := range iban {
		if c := iban[(i+4)%len(iban)]; is(c, digit) {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c|0x20-'a') + 10) % 97
		}
	}
	return remainder == 1
}
