"""Program text, the program form, and the conversions between them."""
