# Images, sound and documents.
# shellcheck shell=bash disable=SC2154,SC2016,SC2086

work netpbm package:netpbm package:libnetpbm11 $lib/libjbig.so.0
case_netpbm() {
  cp "$in"/image.p?m .
  pnmquant -quiet -norandom 15 image.ppm >few.ppm
  pamscale -width 64 -height 64 image.ppm >square.ppm
  pamscale -width 320 -height 200 -nomix few.ppm >screen.ppm
  pamscale -width 48 -height 48 -nomix image.pbm >icon.pbm
  local input writer reader
  # Converters, each with the program that reads its format back.
  while read -r input writer reader; do echo "$writer <$input | ${reader:-cat}"; done <<'END' | each_line
image.ppm pamtoavs avstopam
image.ppm pamtofits fitstopnm
few.ppm pamtogif giftopnm
image.ppm pamtohdiff hdifftopam
image.ppm pamtojpeg2k jpeg2ktopam
image.ppm pamtopfm pfmtopam
image.ppm pamtopng pngtopam
image.ppm pamtoqoi qoitopam
image.ppm pamtosrf srftopam
image.ppm pamtotga tgatoppm
image.ppm pamtoxvmini xvminitoppm
square.ppm pamtowinicon winicontopam
few.ppm pamtodjvurle
image.ppm pamtohtmltbl
image.ppm pamtooctaveimg
image.ppm pamtopam pamtopnm
image.pbm pamtosvg
few.ppm pamtouil
image.pbm pnmtojbig jbigtopnm
image.ppm pnmtojpeg jpegtopnm
image.pgm pnmtopalm palmtopnm
image.ppm pnmtopng pngtopam
image.ppm pnmtorast rasttopnm
image.ppm pnmtosgi sgitopnm
image.ppm pnmtosir sirtopnm
image.ppm pnmtoxwd xwdtopnm
image.ppm pnmtoddif
image.ppm pnmtops
image.ppm ppmtobmp bmptopnm
image.ppm ppmtoilbm ilbmtoppm
few.ppm ppmtoleaf leaftoppm
screen.ppm ppmtoneo neotoppm
image.ppm ppmtopcx pcxtoppm
screen.ppm ppmtopi1 pi1toppm
screen.ppm ppmtospu sputoppm
few.ppm ppmtoxpm xpmtoppm
few.ppm ppmtoacad sldtoppm
few.ppm ppmtopj pjtoppm
square.ppm ppmtowinicon winicontoppm
image.ppm ppmtoascii
image.ppm ppmtolj
image.ppm ppmtomitsu
few.ppm ppmtopict
few.ppm ppmtopjxl
few.ppm ppmtopuzz
few.ppm ppmtosixel
image.ppm ppmtoterm
image.ppm ppmtoyuv yuvtoppm 96 80
image.pgm pgmtofs fstopgm
image.pgm pgmtosbig sbigtopgm
image.pbm pbmtoatk atktopbm
image.pbm pbmtocis cistopbm
image.pbm pbmtocmuwm cmuwmtopbm
image.pbm pbmtoescp2 escp2topbm
image.pbm pbmtog3 g3topbm
image.pbm pbmtogem gemtopnm
image.pbm pbmtomacp macptopbm
image.pbm pbmtomda mdatopbm
image.pbm pbmtomgr mgrtopbm
image.pbm pbmtomrf mrftopbm
image.pbm pbmtopi3 pi3topbm
image.pbm pbmtosunicon sunicontopnm
image.pbm pbmtowbmp wbmptopbm
image.pbm pbmtoxbm xbmtopbm
image.pbm pbmtoybm ybmtopbm
END
  local name
  {
    for name in pbmto{10x,4425,ascii,bbnbg,djvurle,epsi,epson,go,lj,lps,matrixorbital,nokia,plot,psg3,ptx,zinc} \
      pbm{clean,life,mask,minkowski} 'pbmpscale 3' 'pbmreduce -threshold 2' 'pbmtopgm 3 3' \
      'pbmtoibm23xx -xres=60 -yres=60' 'pbmtoln03 -'; do
      echo "$name <image.pbm"
    done
    for name in pgm{bentley,deshadow,enhance,hist,median,minkowski,topgm} 'pgmtoppm red' 'pgmtopbm -dither8' \
      'pamditherbw -hilbert' pamthreshold pamshadedrelief pamtilt pamsharpness pamsharpmap 'pambayer -type=1' \
      'pamslice -row=9' pnmhisteq pnmnorm pnmhistmap pgmabel; do
      echo "$name <image.pgm"
    done
    for name in 'pamaddnoise -seed=1' 'pamaltsat -strength=2' 'pambrighten -value=20' 'pamchannel 1' \
      'pamcut 3 5 50 60' pamdeinterlace 'pamdepth 31' pamedge pamendian 'pamenlarge 3' 'pamfind -color=white' \
      'pamfix -clip' 'pamflip -r90' 'pamfunc -multiplier=.7' 'pamhue -huechange=70' pammixinterlace pamoil \
      'pamrestack -width=50' 'pamscale -filter=lanczos 1.3' 'pamshuffle -randomseed=1' 'pamstretch 2' \
      'pamsumm -mean' 'pamsummcol -max' pamtable pamvalidate 'pamwipeout -lr' 'pampick 0' pamsistoaglyph \
      'pamgetcolor -radius=9 20,20' pambackground 'pamrecolor -targetcolor=red -randomseed=1' \
      'pampaintspill -downsample=9 -randomseed=1' pnmalias 'pnmcolormap 64' pnmcrop 'pnmgamma 1.8' pnminvert \
      pnmmercator 'pnmnlfilt .3 .8' 'pnmpad -left=9' 'pnmremap -mapfile=few.ppm' 'pnmrotate 20' \
      'pnmscalefixed .7' 'pnmshear 15' 'pnmtile 200 200' 'pnmconvol -matrix=1,0,1\;0,1,0\;1,0,1 -normalize' \
      'ppmchange white red' 'ppmcolormask -color=white' 'ppmdim .4' ppmdist ppmdither 'ppmflash .3' \
      'ppmglobe 6' ppmhist 'ppmlabel -text x' ppmntsc ppmrelief 'ppmshift -seed=1 4' ppmtopgm \
      'ppmspread -randomseed=1 4' 'ppmtv .5' 'ppmdraw -script=circle\ 30\ 30\ 20'; do
      echo "$name <image.ppm"
    done
    cat <<'END'
pamarith -difference image.ppm few.ppm
pamcat -leftright image.ppm few.ppm
pamcomp -opacity=.5 image.ppm few.ppm
pammasksharpen few.ppm image.ppm
pammixmulti image.ppm few.ppm
pampop9 image.ppm 3 3 2 2
pamstack image.pgm image.pgm
pamperspective 0 0 90 5 4 70 80 79 image.ppm
pnmpaste square.ppm 3 3 image.ppm
pnmpsnr image.ppm few.ppm
pnmmontage square.ppm image.ppm
ppmmix .3 image.ppm few.ppm
ppm3d image.ppm few.ppm
pamdice -outstem=tile -width=48 -height=40 image.ppm && pamundice tile_%1d_%1a.ppm -across=2 -down=2
ppmtorgb3 image.ppm && rgb3toppm image.red image.grn image.blu
ppmtoyuvsplit split image.ppm && yuvsplittoppm split 96 80
pamtotiff -lzw image.ppm >image.tiff && tifftopnm image.tiff
pnmtotiffcmyk image.ppm >cmyk.tiff && cat cmyk.tiff
pamcrater -randomseed=1 -number=500 -width=90 -height=90
pamgauss 15 15 -sigma=3
pamgradient red green blue white 60 60
pamseq 2 40
pbmmake -gray 300 300
pbmnoise -randomseed=1 200 200
pbmpage 3
pbmtext some words
pbmupc 0 12345 67890
pgmkernel 15
pgmmake .5 90 90
pgmnoise -randomseed=1 90 90
pgmramp -ellipse 90 90
ppmforge -seed 2 -width 64 -height 64 -mesh 64
ppmmake red 90 90
ppmpat -randomseed=1 -camo 90 90
ppmrough -randomseed=1
ppmwheel 90
rawtopgm 60 60 <image.ppm
rawtoppm 60 60 <image.ppm
seq 1600 | cut -c1 | xargs -n 40 | tr -d " " | asciitopgm 40 40
END
  } | each_line
}

magick="$lib/ImageMagick-6*/modules-Q16/coders"
work imagemagick needs:/usr/bin/convert-im6.q16 "$magick/*.so" $lib/lib{png16.so.16,openjp2.so.7}
case_imagemagick() {
  local format
  export MAGICK_THREAD_LIMIT=1
  {
    for format in aai avs bmp cin dcx dds dib dpx fax fits gif hdr hrz ico ipl jbig jp2 jpeg miff mtv otb \
      palm pcd pcx pdb pgx pict png ppm psd sgi sixel sun tga tiff txt vicar viff vips wbmp webp xbm xpm xwd; do
      echo "convert -quiet $in/image.ppm $format:file && convert -quiet $format:file -strip ppm:-"
    done
    for format in art bgr brf cip cmyk gray mono rgb rgf uil uyvy ycbcr pcl; do
      echo "convert $in/image.ppm $format:-"
    done
    for format in gradient:red-blue hald:4 pattern:bricks plasma:fractal xc:tan label:hone caption:hone; do
      echo "convert -seed 1 -size 80x60 -font DejaVu-Sans $format ppm:-"
    done
    echo "convert $in/image.ppm -blur 2 -swirl 40 -resize 150% -emboss 1 -fx 'u*v' ppm:-"
    echo "convert $in/image.ppm -fft -append -colorspace Lab -morphology Close Disk -colors 9 ppm:-"
  } | each_line
}

work codecs package:libtiff-tools package:webp package:libjpeg-turbo-progs \
  needs:/usr/bin/{tiffcp,cwebp,exiv2,flac,lame,oggenc} /usr/bin/{metaflac,oggdec,ogginfo}
case_codecs() {
  cp "$in"/{image.p?m,sound.wav} .
  each_line <<'END'
cjpeg -progressive image.ppm | wrjpgcom -comment hone | tee image.jpg | rdjpgcom -verbose
jpegtran -rotate 90 -arithmetic image.jpg | djpeg -scale 3/2
exiv2 -M 'set Exif.Image.Artist nobody' -M 'set Xmp.dc.title hone' image.jpg && exiv2 -pa image.jpg
ppm2tiff image.ppm image.tiff && tiffinfo -D -d image.tiff && tiffdump image.tiff
for kind in lzw zip jpeg zstd lzma packbits lerc webp; do tiffcp -r 16 -c $kind image.tiff $kind.tiff; tiffcmp -l image.tiff $kind.tiff; done
tiff2bw image.tiff gray.tiff && tiffdither -c g4 gray.tiff fax.tiff && cat ./*.tiff
tiffmedian image.tiff few.tiff && pal2rgb few.tiff a.tiff && tiff2rgba a.tiff b.tiff && tiffcrop -R 90 b.tiff c.tiff && cat c.tiff
tiff2ps -2 image.tiff | grep -av CreationDate
tiff2pdf -z -e 20010101000000 image.tiff | grep -av '^/ID'
cwebp -quiet -q 60 image.ppm -o a.webp && dwebp -quiet a.webp -o - && webpinfo -bitstream_info a.webp
cwebp -quiet -lossless image.ppm -o b.webp && img2webp a.webp b.webp -o c.webp && webpmux -info c.webp
flac -s -8 sound.wav && metaflac --add-replay-gain sound.flac && metaflac --list sound.flac && flac -sdc sound.flac
lame --quiet -V4 sound.wav sound.mp3 && lame --quiet --decode sound.mp3 -
oggenc -Q -s 1 sound.wav && ogginfo sound.ogg && oggdec -Q -o - sound.ogg
END
}

work sox needs:/usr/bin/sox "$lib/sox/libsox_fmt_*.so" $lib/lib{sndfile.so.1,wavpack.so.1,opencore-amr{nb,wb}.so.0}
case_sox() {
  local format
  {
    echo "sox -R $in/sound.wav -t wav - reverb 40 pitch 300 rate -v 8000 compand .3,1 6:-70,-60,-20 stat"
    for format in aiff au caf w64 paf pvf mat4 mat5 fap flac ogg wv amr-nb gsm lpc voc cvs; do
      echo "sox -R -V1 $in/sound.wav -r 8000 -c 1 sound.$format && sox -R -V1 sound.$format -t raw -"
    done
  } | each_line
}

work documents package:groff package:groff-base package:poppler-utils needs:/usr/bin/{qpdf,tidy,xsltproc} \
  $lib/lib{poppler.so.126,cairo.so.2,pixman-1.so.0,freetype.so.6,fontconfig.so.1}
case_documents() {
  { printf '.EQ\nx sup 2 over {sum from 0 to n y}\n.EN\n.PS\nbox "a"; arrow; circle\n.PE\n'
    printf '.TS\nallbox;\nl n.\na\t1.5\nb\t22\n.TE\n.PP\n'
    head -n 3000 "$in/words"; } >paper
  cat >style.xsl <<'END'
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:m="http://exslt.org/math">
<xsl:template match="/"><xsl:for-each select="all/item[position() &lt; 2000]"><xsl:sort select="@group"/>
<p><xsl:value-of select="m:sqrt(@price)"/></p></xsl:for-each></xsl:template></xsl:stylesheet>
END
  pnmtopng "$in/image.ppm" >image.png
  { echo '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="200"><image href="image.png" width="96" height="80"/>'
    echo '<text y="120">some words</text><circle cx="150" cy="90" r="60" opacity=".4"/></svg>'; } >picture.svg
  rsvg-convert -f pdf picture.svg >one.pdf
  each_line <<'END'
for device in utf8 ps dvi lj4 lbp; do groff -k -s -e -p -t -R -ms -T$device paper; done
indxbib -o index paper && lkbib -p index import
pdfunite one.pdf one.pdf two.pdf && pdfseparate two.pdf page%d.pdf && pdfinfo page2.pdf | grep -v 'Date\|size'
pdffonts two.pdf && pdftotext -layout two.pdf - && pdftohtml -stdout -xml -i two.pdf
pdftoppm -r 90 one.pdf && pdftocairo -svg one.pdf - && pdfimages -list two.pdf && pdftops one.pdf -
qpdf --static-id --linearize --object-streams=generate two.pdf three.pdf; qpdf --check three.pdf
xsltproc style.xsl "$in/xml" | tee page.html
tidy -indent page.html
END
}

work graphviz package:graphviz needs:/usr/bin/dot "$lib/graphviz/*.so.6"
case_graphviz() {
  gvgen -d -g 6,7 >grid.gv
  gvgen -d -t 5 >tree.gv
  each_line <<'END'
for layout in dot neato fdp twopi circo osage patchwork; do dot -K$layout -Gstart=1 -Tsvg grid.gv; done
dot -Tpng tree.gv && dot -Tgif tree.gv && dot -Txdot tree.gv | gvcolor | gvpack -u
acyclic grid.gv; tred grid.gv | unflatten -l 3 | nop
bcomps -x tree.gv; ccomps -x grid.gv; sccmap grid.gv; gc -a grid.gv; dijkstra 1 grid.gv; prune -n 2 tree.gv
gvpr 'N { printf("%s %d\n", name, degree * degree) }' grid.gv
gv2gml grid.gv | gml2gv; gv2gxl grid.gv
END
}
