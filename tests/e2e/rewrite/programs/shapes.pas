{ Classes, sets, strings, a case table and exceptions, which Free Pascal raises with longjmp. }
program shapes;
{$mode objfpc}{$H+}
uses SysUtils, Classes;

type
  TShape = class
    function Area(n: Integer): Double; virtual;
  end;
  TRing = class(TShape)
    function Area(n: Integer): Double; override;
  end;

var
  Places: array[Boolean] of Integer;

{ Copies lie above the program's data. }
procedure Here;
begin
  Inc(Places[get_caller_addr(get_frame) > @Places]);
end;

function TShape.Area(n: Integer): Double;
begin
  Here;
  Result := n * n;
end;

function TRing.Area(n: Integer): Double;
begin
  Here;
  if n mod 97 = 0 then
    raise ERangeError.CreateFmt('no ring of %d', [n]);
  Result := Pi * n;
end;

function Describe(kind, n: Integer; shape: TShape): string;
begin
  Here;
  case kind of
    0: Result := IntToStr(n mod 89);
    1: Result := FloatToStrF(shape.Area(n), ffFixed, 8, 1);
    2: Result := IntToHex(n mod 300, 4);
    3: Result := UpperCase(StringOfChar(Chr(97 + n mod 26), n mod 7));
    4: Result := BoolToStr(n mod 64 in [1, 5..9, 40], True);
    5: Result := Format('%5d|%s', [n mod 50, shape.ClassName]);
    6: Result := FormatDateTime('yyyy-mm-dd', 40000 + n mod 99);
    7..12: Result := QuotedStr(IntToStr(kind));
  end;
end;

var
  Lines: TStringList;
  Both: array[Boolean] of TShape;
  n, Kinds: Integer;
begin
  Both[False] := TShape.Create;
  Both[True] := TRing.Create;
  Kinds := 3 + 6 * Ord(ParamStr(1) = 'test');
  Lines := TStringList.Create;
  Lines.Sorted := True;
  for n := 1 to 3000 do
    try
      Lines.Add(Describe(n mod Kinds, n, Both[Odd(n)]));
    except
      on Problem: ERangeError do Lines.Add(Problem.Message);
    end;
  WriteLn(Lines.CommaText);
  WriteLn(StdErr, 'places ', Places[True], ' ', Places[False]);
end.
