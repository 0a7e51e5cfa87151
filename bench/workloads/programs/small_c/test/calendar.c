#include <stdbool.h>

static const unsigned char DAYS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

int days_in(int year, int month)
{
    return month < 1 || month > 12 ? 0 : DAYS[month - 1] + (month == 2 && is_leap(year));
}
