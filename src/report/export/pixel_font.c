#include "report/export/pixel_font.h"

/* Each string is a glyph from the top, and each character a row: one digit in base 32, whose highest bit is
 * the leftmost dot. */
/* clang-format off */
static const char glyphs[][GLYPH_HEIGHT + 1] = {
	"",          "4444404",   "aaa",       "0avaava",   "4fke5u4",   "pp248jj",   /*   ! " # $ % */
	"8kk8lid",   "444",       "2488842",   "8422248",   "0level",    "044v44",    /* & ' ( ) * + */
	"00000448",  "000e",      "0000044",   "122488g",   "ehhlhhe",   "4c4444e",   /* , - . / 0 1 */
	"eh168gv",   "eh161he",   "26aiv22",   "vgu11he",   "egguhhe",   "v122444",   /* 2 3 4 5 6 7 */
	"ehhehhe",   "ehhf11e",   "004004",    "00400448",  "024842",    "00v0v",     /* 8 9 : ; < = */
	"084248",    "eh12404",   "ehnlnge",   "4ahhvhh",   "uhhuhhu",   "ehggghe",   /* > ? @ A B C */
	"uhhhhhu",   "vgguggv",   "vgguggg",   "ehgjhhe",   "hhhvhhh",   "e44444e",   /* D E F G H I */
	"11111he",   "hikokih",   "ggggggv",   "hrllhhh",   "hppljjh",   "ehhhhhe",   /* J K L M N O */
	"uhhuggg",   "ehhhhle1",  "uhhuihh",   "ehge1he",   "v444444",   "hhhhhhe",   /* P Q R S T U */
	"hhhaa44",   "hhhllrh",   "hha4ahh",   "hha4444",   "v1248gv",   "e88888e",   /* V W X Y Z [ */
	"g884221",   "e22222e",   "4ah",       "0000000v",  "84",        "00e1fhf",   /* \ ] ^ _ ` a */
	"gguhhhu",   "00fgggf",   "11fhhhf",   "00ehvgf",   "78u8888",   "00fhhhf1e", /* b c d e f g */
	"gguhhhh",   "40c444e",   "20622222c", "ggiksih",   "c444443",   "00ullll",   /* h i j k l m */
	"00uhhhh",   "00ehhhe",   "00uhhhugg", "00fhhhf11", "00noggg",   "00fge1u",   /* n o p q r s */
	"88u8887",   "00hhhhf",   "00hhaa4",   "00hllla",   "00ha4ah",   "00hhhhf1e", /* t u v w x y */
	"00v248v",   "3448443",   "44444444",  "o44244o",   "008l2",                  /* z { | } ~ */
};
/* clang-format on */

bool glyph_has_dot(unsigned char character, int x, int y)
{
	char digit = glyphs[(character >= ' ' && character <= '~' ? character : '?') - ' '][y];
	int row = digit >= 'a' ? digit - 'a' + 10 : digit ? digit - '0' : 0;

	return row >> (GLYPH_WIDTH - 1 - x) & 1;
}
