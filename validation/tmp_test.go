package validation_test
import ("testing";"os";"context";"time";"strconv";"github.com/fempde/fempde/problems";"github.com/fempde/fempde/validation")
func TestTmp(t *testing.T){
 n,_:=strconv.Atoi(os.Getenv("N"))
 p:=must(problems.Load(os.Getenv("P"),problems.Options{}))
 ctx,c:=context.WithTimeout(context.Background(),10*time.Second); defer c()
 _,r,err:=validation.Sample(ctx,p,particles(n)); t.Log(r,err)
}
